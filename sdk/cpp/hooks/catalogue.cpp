#include "sdk/cpp/hooks/catalogue.h"

#include <unordered_map>

#include "sdk/cpp/hooks/access.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/checks.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/discovery.h"
#include "sdk/cpp/hooks/eviction.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/hooks/upgrades.h"

namespace rehome {
namespace {

template <class Answer>
Status check_answer(const Value& value) {
  TRY(decode<Answer>(value));
  return {};
}

template <class... Hooks>
std::vector<CataloguedHook> list(const Hooks&... all) {
  return {CataloguedHook{all, schema_of<typename Hooks::Args>, schema_of<typename Hooks::Answer>,
                         check_answer<typename Hooks::Answer>}...};
}

}  // namespace

std::string_view CataloguedHook::group() const {
  const std::string_view whole = name;
  return whole.substr(0, whole.find('.'));
}

std::vector<std::string> CataloguedHook::trait_names() const {
  constexpr std::array<std::pair<unsigned, const char*>, 8> all{{{trait::role, "role"},
                                                                 {trait::safety, "safety"},
                                                                 {trait::leaf, "leaf"},
                                                                 {trait::observer, "observer"},
                                                                 {trait::effect, "effect"},
                                                                 {trait::seam, "seam"},
                                                                 {trait::bulk, "bulk"},
                                                                 {trait::by_name, "by-name"}}};
  std::vector<std::string> names;
  for (const auto& [bit, word] : all) {
    if (is(bit)) names.emplace_back(word);
  }
  if (is_repeatable()) names.emplace_back("repeatable");
  return names;
}

const std::vector<CataloguedHook>& catalogue() {
  using namespace hooks;
  const auto with_items = [](const auto*... item) {
    return list(
        source, sealer, landing, rollback, watch, *item..., source_check, landing_check, store_prepare,
        store_probe, store_prove, store_get, store_put, store_list, store_remove, store_wait, registry_row,
        registry_rows, registry_ensure_row, registry_hold, registry_hand_over_hold, registry_release_hold,
        registry_delete_if_held, registry_timers, registry_put_timer, registry_remove_timer,
        registry_reschedule_timer, registry_load_timers, registry_set_next_due, registry_set_replication,
        registry_build_copy, registry_set_build_copy, runtime_start, runtime_stop, runtime_status,
        runtime_fence, runtime_stop_evidence, runtime_outside_databases, runtime_observe, runtime_probe,
        runtime_environment, runtime_post, runtime_watch_port, runtime_version, runtime_check, runtime_logs,
        runtime_exec, service_discover, replica_checkpoint, replica_send, replica_readers, replica_unfollow,
        replica_apply, replica_patch, replica_digest, replica_verify, archive_survey, archive_send,
        archive_apply, archive_patch, archive_assemble, archive_check_permissions, archive_digest,
        archive_copy, settings_read, settings_change, settings_render, builds_before_exec, builds_before_wake,
        builds_last_ran, builds_carry, builds_expect, builds_adopt, builds_refresh, builds_install,
        builds_publish, builds_promote, builds_wish, builds_list, builds_upgrade, standby_send, standby_find,
        standby_seal, eviction_check, eviction_store, eviction_vacate, eviction_clear, eviction_describe,
        eviction_restore, eviction_drop, export_copy, prune, route_pause, route_point, route_resume,
        route_update, route_check, route_claim_port, route_stand_in, route_status, route_doze,
        route_awake_url, wake, resend_routes, before_cut, after_stop, before_start, before_open, item_seal,
        item_land, page, log_event, after_open, after_rollback, hooks::clock, fault, progress, read_ahead);
  };
  static const std::vector<CataloguedHook> all = std::apply(with_items, all_landing_items);
  return all;
}

const CataloguedHook* find_hook(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const CataloguedHook*> all;
    for (const CataloguedHook& hook : catalogue()) all[hook.name] = &hook;
    return all;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

}  // namespace rehome
