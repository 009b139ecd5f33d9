#include "core/agent/reloader.h"

#include "core/agent/deployment.h"
#include "core/host/arming.h"

namespace rehome {
namespace {

// Lists the plugins that a reload has started anew although their entries are the same.
void add_restarted_plugins(const Wiring& old, const Wiring& now, AgentAnswer& answer) {
  const Outline before = outline_of(old.config());
  for (const std::string& name : plugins_in_use(now.config())) {
    const auto entry = before.find("plugin " + name);
    if (entry != before.end() && encode(entry->second) == encode(answer.outline.at(entry->first)) &&
        &old.plugin(name) != &now.plugin(name))
      answer.changes.push_back(text("plugin {}: started anew", name));
  }
}

}  // namespace

Problems warn_of_problems(const CurrentWiring& current_wiring) {
  const std::shared_ptr<Wiring> wiring = current_wiring.current();
  Problems problems = problems_of(*wiring);
  for (const std::string& problem : problems) wiring->log().write(Level::warning, problem);
  return problems;
}

AgentAnswer Reloader::describe() const {
  const std::shared_ptr<Wiring> wiring = wiring_.current();
  return {wiring->config().file, outline_of(wiring->config())};
}

AgentAnswer Reloader::reload() {
  const Lock lock(mutex_);
  ++attempts_;
  std::shared_ptr<Wiring> old = wiring_.current();
  Problems problems = wiring_.reload();
  AgentAnswer answer = describe();
  if (!problems.empty()) {
    // The log drops repeated lines. The count makes each line unique, so that every reload gets an answer.
    old->log().write(Level::error, text("reload {} changed nothing, and the old wiring stays in force: {}",
                                        attempts_, join(problems, "; ")));
    answer.problems = std::move(problems);
    return answer;
  }
  answer.changes = differences(outline_of(old->config()), answer.outline);
  add_restarted_plugins(*old, *wiring_.current(), answer);
  old.reset();
  answer.warnings = warn_of_problems(wiring_);
  std::ranges::move(agent_.apply_reload(), std::back_inserter(answer.warnings));
  wiring_.current()->log().write(Level::info, text("rewired from {}", answer.file));
  return answer;
}

}  // namespace rehome
