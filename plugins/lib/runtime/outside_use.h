// Finds the databases and other paths that an app uses outside its directory, which a move would leave
// behind. The evidence is its descriptors, its tracked writes, and the paths in its variables, arguments,
// config files and symlinks. file_use.cpp uses it.
#pragma once

#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::runtime {

// Collects the evidence: call the `add_` methods, and then read the results. Paths that the app's `outside`
// setting covers are left out. The methods open files, so call them inside `with_own_descriptors`. Not
// thread-safe.
class OutsideUse {
 public:
  // `started` is when the app's current run began. The other arguments must outlive this object.
  OutsideUse(const Instance& instance, const InstanceDirMatcher& directory, Time started);

  // Adds the databases that the processes have open, and other files that they have open for writing.
  Status add_descriptors(const std::vector<Process>& members);
  // Adds the tracked writes whose files still exist.
  void add_observed(const Usage& usage);
  // Adds the paths in the arguments and variables, both as configured and as the processes really have them.
  // `user` is the app's user, if rehome chooses it.
  Status add_named_paths(const std::vector<Process>& members, std::optional<uid_t> user);
  // Adds the databases that the app's config files name. It reads the config files that `add_named_paths`
  // found, those at the top of the instance's directory, and those in /etc/APP.
  void add_config_files();
  // Adds the databases that symlinks in the instance's directory lead to. This walks the whole directory.
  Status add_symlinks();

  std::vector<Path> databases() const { return {databases_.begin(), databases_.end()}; }
  // Returns up to 100 paths that are not databases, each with its evidence.
  std::vector<OutsidePath> others() const;

 private:
  // Below, `root` is a result of InstanceDirMatcher::root_of.
  bool should_report(const Path& path, const std::string& root) const;
  void add_texts(const std::vector<LaunchText>& texts, const Path& working_directory,
                 const std::string& root);
  void add_target(const Path& path, const std::string& root, const std::string& evidence);
  void add_folder(const Path& folder, const std::string& root, const std::string& evidence);
  bool may_write(const struct stat& status) const;

  const Instance& instance_;
  const InstanceDirMatcher& directory_;
  Time started_;
  Patterns allowed_;
  std::set<uid_t> users_;                               // The users that the app runs as.
  std::set<std::pair<std::string, Path>> named_files_;  // Config files to read, each with its root.
  std::set<Path> databases_;
  std::map<Path, std::string> others_;
};

}  // namespace rehome::runtime
