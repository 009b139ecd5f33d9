#include "plugins/runtime-process/process_dir.h"

#include "sdk/support/boot.h"
#include "sdk/support/document.h"

namespace rehome::runtime {
namespace {

Path tree_file(const Instance& instance) { return instance.run_dir / "process.json"; }

}  // namespace

Result<std::optional<Tree>> last_tree(const Instance& instance) {
  std::optional<Tree> tree = TRY(load_document<Tree>(tree_file(instance)));
  if (tree && tree->boot != TRY(boot_id())) return std::nullopt;
  return tree;
}

Result<std::optional<Tree>> running_tree(const Instance& instance) {
  std::optional<Tree> tree = TRY(last_tree(instance));
  if (tree && !TRY(is_alive(tree->main))) return std::nullopt;
  return tree;
}

Status record_tree(const Instance& instance, const Tree& tree) {
  return save_document(tree_file(instance), tree);
}

}  // namespace rehome::runtime
