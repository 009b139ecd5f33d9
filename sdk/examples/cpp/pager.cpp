// A pager in C++17. It appends a line for each page to the file at `path`, or else to the agent's log.
#include <cerrno>
#include <cstring>
#include <fstream>

#include "rehome/plugin.hpp"

namespace {

using rehome::sdk::Call;
using rehome::sdk::Plugin;

constexpr const char* schema = R"({
  "type": "object",
  "additionalProperties": false,
  "properties": {"path": {"type": "string"}}
})";

struct Settings {
  std::string path;
};

rehome_outcome start(Call& call) {
  auto settings = std::make_shared<Settings>();
  settings->path = call.args()["config"]["path"].as_string();
  call.keep(settings);
  return REHOME_OK;
}

rehome_outcome page(Call& call) {
  const std::string& path = call.state<Settings>().path;
  const std::string_view subject = call.args()["subject"].as_string();
  if (call.time_left_ms() == 0) return call.refuse(REHOME_WAIT, REHOME_CODE_CANCELLED, "the time is up");
  if (path.empty()) {
    call.log(REHOME_LOG_WARNING, subject);
    return REHOME_OK;
  }
  std::ofstream file(path, std::ios::app);
  file << call.args()["level"].as_string() << ": " << subject << '\n' << std::flush;
  if (file) return REHOME_OK;
  return call.refuse(REHOME_WAIT, REHOME_CODE_UNAVAILABLE, "the page cannot be written",
                     std::strerror(errno));
}

Plugin describe() {
  return Plugin("my-pager", "0.1.0").config_schema(schema).on_start(start).provide("page", page);
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
