// What an app uses outside its directory: by its descriptors, by the writes that were observed, and by the
// paths in its variables, arguments and symlinks.
#pragma once

#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/box/launch_texts.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::runtime {

// Collects the evidence. Its methods open files, so call them through `with_own_descriptors`.
class OutsideUse {
 public:
  // `started` is when the app's present run began.
  OutsideUse(const Instance& instance, const InstanceDirMatcher& directory, Time started);

  Status add_descriptors(const std::vector<Process>& members);
  void add_observed(const Usage& usage);
  // What the config gives the app, and what its processes really have.
  // `user` is the app's, if rehome chooses that.
  Status add_named_paths(const std::vector<Process>& members, std::optional<uid_t> user);
  // The databases that the app's config files name: the text files among the named paths, those at the top of
  // its directory, and those under the app's name in /etc.
  void add_config_files();
  // It walks the whole directory.
  Status add_symlinks();

  std::vector<Path> databases() const { return {databases_.begin(), databases_.end()}; }
  std::vector<OutsidePath> others() const;

 private:
  // In these, `root` is as DataDirectory::root_of gives it.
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
  std::set<uid_t> users_;                               // Those that the app runs as.
  std::set<std::pair<std::string, Path>> named_files_;  // Each with its root.
  std::set<Path> databases_;
  std::map<Path, std::string> others_;
};

}  // namespace rehome::runtime
