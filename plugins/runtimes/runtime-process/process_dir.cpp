#include "plugins/runtimes/runtime-process/process_dir.h"

#include <thread>

#include "sdk/internal/os/boot.h"
#include "sdk/internal/store/document.h"

namespace rehome::runtime {
namespace {

Path tree_file(const Instance& instance) { return instance.run_dir / "process.json"; }

}  // namespace

Result<std::optional<Tree>> last_tree(const Instance& instance) {
  std::optional<Tree> tree = TRY(load_document<Tree>(tree_file(instance)));
  if (tree && tree->boot != TRY(boot_id())) return std::nullopt;
  return tree;
}

Status record_tree(const Instance& instance, const Tree& tree) {
  return write_json_even_if_full(tree_file(instance), to_document(tree));
}

Result<std::string> last_exit(const Instance& instance, const Tree& tree) {
  const std::string prefix = exit_note_prefix(tree.main);
  // The supervisor writes the note a moment after the exit.
  for (const Deadline patience(50ms);; std::this_thread::sleep_for(1ms)) {
    const bool may_come = !patience.passed() && TRY(is_alive(tree.supervisor));
    const std::string note = read_file(exit_note_beside(log_file(instance))).value_or("");
    if (note.starts_with(prefix)) return std::string(trim(std::string_view(note).substr(prefix.size())));
    if (!may_come) return "";
  }
}

}  // namespace rehome::runtime
