// What systemd says about a unit, and the files that the unit names.
#pragma once

#include "plugins/lib/service/systemd_unit.h"

namespace rehome::runtime {

// Whether systemctl and a unit file can both take the name as it is.
bool is_unit_name(std::string_view name);

class Unit {
 public:
  // Runs systemctl once. A unit that does not exist is no error.
  static Result<Unit> show(const Context& context, const std::string& name);

  const Properties& properties() const { return properties_; }
  bool is_loaded() const { return properties_.one("LoadState") == "loaded"; }
  // Returns the words of a property that is a list.
  std::vector<std::string> words(const char* property) const;
  // Returns the file that defines it, and then its drop-ins except rehome's own.
  std::vector<Path> files() const;
  // Returns the program of its main command, or an empty path.
  Path program() const;
  // Returns the absolute paths in the arguments of its commands and in its variables. A relative argument
  // counts from its working directory. They need not exist.
  std::vector<Path> named_paths() const;
  // Returns the files outside `dir` that it is configured by: its env files, the files that it names other
  // than databases, logs and packaged programs, and those in its directory under /etc. They are sorted.
  std::vector<Path> config_files(const Path& dir) const;

 private:
  explicit Unit(Properties properties) : properties_(std::move(properties)) {}
  Properties properties_;
};

// It follows symlinks, and returns false for a path that cannot be read.
bool is_database(const Path& path);

}  // namespace rehome::runtime
