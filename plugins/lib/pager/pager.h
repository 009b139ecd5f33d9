// What makes a plugin of a class that sends pages. It reads the keys that every pager has, skips the pages of
// other levels, sets the deadline, and turns a thrown Problem into the call's answer.
//
//   class Chat : public Pager {
//    public:
//     explicit Chat(const Config& config) : endpoint_(config) {}
//     Receipt send(const Page& page, const Deadline& deadline) const override {
//       endpoint_.post(Json().text("text", page.headline()).str(), deadline);
//       return {};
//     }
//
//    private:
//     Endpoint endpoint_;
//   };
//
//   sdk::Plugin describe() { return plugin_of<Chat>("pager-chat", {Endpoint::keys}, R"(["url"])"); }
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "plugins/lib/pager/config.h"
#include "plugins/lib/pager/deadline.h"
#include "plugins/lib/pager/page.h"
#include "rehome/plugin.hpp"

namespace rehome::pager {

// What a pager may add when its service has taken a page.
struct Receipt {
  std::optional<Duration> repeat_after;  // Asks the host for the same page again after that long.
  std::string warning;                   // For the log.
};

class Pager {
 public:
  virtual ~Pager() = default;

  // Makes one attempt, and throws a Problem unless the service took the page. Trying again is the host's job.
  // Calls may overlap.
  virtual Receipt send(const Page& page, const Deadline& deadline) const = 0;
};

namespace detail {

using Maker = std::unique_ptr<Pager> (*)(const Config&);

std::string schema_of(std::initializer_list<std::string_view> keys, std::string_view required);
sdk::Plugin plugin_of(const char* name, const char* schema, Maker make);

}  // namespace detail

// Each of `keys` is some members of the schema's `properties`, and `required` is a JSON list. The constructor
// of `Kind` takes the Config, and throws a Problem about what a schema cannot check.
template <class Kind>
sdk::Plugin plugin_of(const char* name, std::initializer_list<std::string_view> keys,
                      std::string_view required) {
  static const std::string schema = detail::schema_of(keys, required);
  return detail::plugin_of(name, schema.c_str(), [](const Config& config) -> std::unique_ptr<Pager> {
    return std::make_unique<Kind>(config);
  });
}

}  // namespace rehome::pager
