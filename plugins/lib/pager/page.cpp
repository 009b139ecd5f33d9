#include "plugins/lib/pager/page.h"

#include "plugins/lib/pager/crypto.h"
#include "plugins/lib/pager/problem.h"
#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

Page::Kind kind_of(sdk::View args) {
  if (args["firing"].kind() == REHOME_BOOL && !args["firing"].as_bool()) return Page::Kind::resolved;
  // A level that a later host adds had better wake somebody.
  return args["level"].as_string() == "warning" ? Page::Kind::warning : Page::Kind::incident;
}

}  // namespace

Page Page::from(sdk::View args) {
  const auto line = [&](const char* field) { return clean_line(args[field].as_string()); };
  const std::optional<Time> time = parse_time(line("time"));
  if (!time) throw invalid("the page's time is not one such as 2026-01-01T00:00:00Z");
  return {.kind = kind_of(args),
          .subject = line("subject"),
          .body = clean(args["body"].as_string()),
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
  return fingerprint(key + (is_firing() ? "\nfiring\n" : "\nresolved\n") + format_time(time));
}

}  // namespace rehome::pager
