// The rules for what may serve or extend each hook, and for how an entry combines with an earlier one.
#include <algorithm>

#include "core/config/sections.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/sleep.h"

namespace rehome::config {
namespace {

Status check_provider(const Config& config, const HookInfo& hook, const Binding& binding) {
  const std::string_view name = hook.name;
  const std::vector<std::string> served{hooks::progress.name, hooks::read_ahead.name,
                                        hooks::resend_routes.name, hooks::wake.name};
  if (std::ranges::count(binding.plugins, core_provider) > 0 && std::ranges::count(served, name) == 0)
    return failure(Code::invalid, "'core' serves only {}; name a plugin", join(served));
  if (binding.kind == Binding::Kind::script && !hook.is(trait::leaf)) {
    return failure(Code::invalid,
                   "a script cannot serve {}, which is not a leaf hook; name a plugin, or put the script "
                   "under 'before' or 'after'",
                   name);
  }
  if (is_ok_stub(binding) && hook.is(trait::safety) && !config.allow_unsafe_stubs) {
    return failure(
        Code::invalid,
        "{} is a safety hook, and a stub that succeeds can lose data; that needs 'allow_unsafe_stubs: true'",
        name);
  }
  // The caller would believe that an object or a row is absent, and act on that.
  if (binding.stub_code == Code::not_found && hook.is(trait::safety) && !config.allow_unsafe_stubs) {
    return failure(Code::invalid,
                   "{} is a safety hook, and a stub that answers not_found can lose data; that needs "
                   "'allow_unsafe_stubs: true'",
                   name);
  }
  if (const auto why = stub_result_problem(hook, binding)) return failure(Code::invalid, "{}", *why);
  for (const std::vector<Binding>* parts : {&binding.members, &binding.interim}) {
    for (const Binding& part : *parts) TRY(check_provider(config, hook, part));
  }
  return {};
}

Status check_extensions(const Config& config, const HookInfo& hook, const Binding& entry) {
  if (!entry.after.empty() && !hook.is_repeatable()) {
    return failure(Code::invalid,
                   "{} cannot safely be repeated, so nothing may fail it once it has succeeded; use 'before' "
                   "or 'around', "
                   "or a hook that `rehome plugin catalogue` calls repeatable",
                   hook.name);
  }
  for (const Binding* part : entry.parts()) {
    // Such a plugin would do the hook's work a second time, and without its streams.
    if (part != &entry && !part->plugins.empty() && !hook.is(trait::leaf | trait::observer) &&
        config.plugins.at(part->plugins.front()).bundled)
      return failure(Code::invalid, "the bundled plugin {} serves hooks, and cannot extend {}",
                     part->plugins.front(), hook.name);
  }
  return {};
}

// Returns whether being off means no more for the hook than that a step is left out.
bool is_optional_step(const HookInfo& hook) { return hook.is(trait::leaf) && hook.is(trait::effect); }

void append(std::vector<Binding>& to, const std::vector<Binding>& more, bool by_group) {
  for (const Binding& each : more) to.emplace_back(each).by_group = by_group;
}

Result<Binding> keep_provider(const HookInfo& hook, Binding kept, const Binding& entry) {
  if (kept.kind == Binding::Kind::off && is_optional_step(hook)) {
    // The core serves a hook that it has no builtin for by doing nothing.
    kept.kind = Binding::Kind::plugins;
    kept.plugins = {core_provider};
    kept.origin = entry.origin;
  }
  if (kept.kind == Binding::Kind::off && !entry.by_group)
    return failure(Code::invalid, "{} is off, so it has no provider to keep; add 'plugin' or 'exec'",
                   hook.name);
  if (entry.timeout) kept.timeout = entry.timeout;
  if (!entry.interim.empty()) kept.interim = entry.interim;
  return kept;
}

Binding replace_provider(const Config& config, const HookInfo& hook, const Binding& earlier, Binding entry) {
  // The extensions of the hook's group stay.
  entry.before = earlier.before;
  entry.around = earlier.around;
  entry.after = earlier.after;
  if (entry.kind != Binding::Kind::plugins || hook.is(trait::observer)) return entry;
  entry.replaced = earlier.replaced;
  if (earlier.kind == Binding::Kind::plugins && earlier.origin.file != config.file)
    entry.replaced = {{.kind = earlier.kind,
                       .plugins = earlier.plugins,
                       .timeout = earlier.timeout,
                       .origin = earlier.origin}};
  if (!entry.replaced.empty() && entry.replaced.front().plugins == entry.plugins) entry.replaced.clear();
  return entry;
}

}  // namespace

std::optional<std::string> stub_result_problem(const HookInfo& hook, const Binding& binding) {
  const Status fits =
      is_ok_stub(binding) ? find_hook(hook.name)->check_answer(binding.stub_result) : Status();
  if (fits) return std::nullopt;
  return text("the stub's 'result' is not an answer that {} may give: {}", hook.name, fits.error().reason);
}

Result<Binding> lay_over(const Config& config, const HookInfo& hook, const Binding& earlier,
                         const Binding& entry) {
  if (std::string_view(hook.name).starts_with("item."))
    return failure(Code::invalid, "this hook is wired for each item, under 'items'");
  TRY(check_provider(config, hook, entry));
  TRY(check_extensions(config, hook, entry));
  const bool keeps = entry.kind == Binding::Kind::off && (entry.is_extended() || !entry.interim.empty());
  Binding whole =
      keeps ? TRY(keep_provider(hook, earlier, entry)) : replace_provider(config, hook, earlier, entry);
  append(whole.before, entry.before, entry.by_group);
  append(whole.around, entry.around, entry.by_group);
  append(whole.after, entry.after, entry.by_group);
  return whole;
}

}  // namespace rehome::config
