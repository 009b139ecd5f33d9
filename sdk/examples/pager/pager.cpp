// A pager that posts each page as JSON to `url`. rehome/pager.hpp supplies TLS, logins and proxies, and the
// config keys `timeout`, `levels` and `ca_file`.
#include "rehome/pager.hpp"

namespace {

using namespace rehome::pager;

class MyPager : public Pager {
 public:
  explicit MyPager(const Config& config) : endpoint_(config) {}

  // Makes one attempt. post() throws unless the service accepts the page, and rehome then sends it again.
  Receipt send(const Page& page, const Attempt& attempt) const override {
    const Strings message{{"id", page.id()}, {"title", page.headline()}, {"text", page.body}};
    endpoint_.post(to_json(rehome::encode(message)), attempt);
    return {};
  }

 private:
  Endpoint endpoint_;
};

rehome::sdk::Plugin describe() {
  return plugin_of<MyPager>("my-pager", {Endpoint::keys, Endpoint::account_keys}, R"(["url"])", "0.1.0");
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
