#include "plugins/lib/pager/pager.h"

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

Page::Kind kind_of(sdk::View args) {
  if (args["firing"].kind() == REHOME_BOOL && !args["firing"].as_bool()) return Page::Kind::resolved;
  // An unknown level, from a later version of rehome, counts as an incident so that somebody is woken.
  return args["level"].as_string() == "warning" ? Page::Kind::warning : Page::Kind::incident;
}

}  // namespace

Page Page::from(sdk::View args) {
  const auto line = [&](const char* field) { return sanitize_line(args[field].as_string()); };
  const Result<Time> time = Time::parse(line("time"));
  if (!time) throw invalid("the page's time is not one such as 2026-01-01T00:00:00Z");
  return {.kind = kind_of(args),
          .subject = line("subject"),
          .body = sanitize(args["body"].as_string()),
          .host = line("host"),
          .move = line("move"),
          .box = line("box"),
          .rule = line("rule"),
          .key = line("key"),
          .time = *time};
}

std::string Page::headline() const {
  if (kind == Kind::resolved) return "[RESOLVED] " + subject;
  return (kind == Kind::warning ? "[WARNING] " : "[INCIDENT] ") + subject;
}

std::string Page::id() const {
  return fingerprint(key + (is_firing() ? "\nfiring\n" : "\nresolved\n") + time.str());
}

namespace {

constexpr std::string_view common_keys = R"(
  "levels": {"type": "array", "items": {"enum": ["warning", "incident"]}, "minItems": 1, "uniqueItems": true},
  "timeout": {"type": "string"},
  "ca_file": {"type": "string"})";

struct Started {
  bool wants(const Page& page) const {
    return levels.empty() || std::find(levels.begin(), levels.end(), page.level()) != levels.end();
  }

  std::vector<std::string> levels;
  Duration timeout;
  std::unique_ptr<Pager> pager;
};

template <class Work>
rehome_outcome outcome_of(const sdk::Call& call, Work work) {
  try {
    work();
    return REHOME_OK;
  } catch (const Problem& problem) {
    if (problem.retry_after) call.result().add("retry_after").set_int(problem.retry_after->count());
    return call.refuse(problem.outcome, problem.code, problem.reason, problem.cause);
  }
}

void start(const sdk::Call& call, detail::Maker make) {
  const Config config(call.args()["config"]);
  call.keep(std::make_shared<Started>(
      Started{config.texts("levels"), config.duration("timeout", 15s), make(config)}));
}

void deliver(const sdk::Call& call) {
  const Started& started = call.state<Started>();
  const Page page = Page::from(call.args());
  if (!started.wants(page)) return call.result().add("skipped").set_bool(true);
  const Attempt attempt(call, started.timeout);
  attempt.check();
  const Receipt receipt = started.pager->send(page, attempt);
  if (!receipt.warning.empty()) call.log(REHOME_LOG_WARNING, receipt.warning);
  if (receipt.repeat_after) call.result().add("repeat_after").set_int(receipt.repeat_after->count());
}

}  // namespace

std::string detail::schema_of(std::initializer_list<std::string_view> keys, std::string_view required) {
  std::string schema = R"({"type": "object", "additionalProperties": false, "required": )";
  schema.append(required).append(R"(, "properties": {)");
  for (const std::string_view some : keys) schema.append(some).append(",");
  return schema.append(common_keys).append("}}");
}

sdk::Plugin detail::plugin_of(const char* name, const char* version, const char* schema, Maker make) {
  return sdk::Plugin(name, version != nullptr ? version : PAGER_VERSION)
      .reentrant()
      .config_schema(schema)
      .on_start([make](sdk::Call& call) { return outcome_of(call, [&] { start(call, make); }); })
      .provide("page", [](sdk::Call& call) { return outcome_of(call, [&] { deliver(call); }); });
}

}  // namespace rehome::pager
