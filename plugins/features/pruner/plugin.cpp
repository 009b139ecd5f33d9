// The pruner plugin: implements `rehome prune`. Besides the evictor, it is the only part of rehome that
// deletes instance data, and does so only when an operator asks.
#include "plugins/features/pruner/leftovers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::pruning {
namespace {

Result<Leftovers> prune_all(Call& call, const PruneRequest& request) {
  // The store comes first, so that nothing has been removed if it is out of reach.
  const std::vector<Leftover> stored = TRY(prune_stored(call, request));
  std::vector<Leftover> all = TRY(prune_parked(call, request));
  all.insert(all.end(), stored.begin(), stored.end());
  return Leftovers{std::move(all)};
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("pruner");
  provider.provide(hooks::prune, prune_all,
                   {store_get, store_put, store_list, store_remove, registry_row, registry_rows});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::pruning

REHOME_EXPORT_PLUGIN(rehome::pruning::describe)
