// Reads typed values from a YAML tree. A bad value is recorded in its Source and reading continues, so that
// one run finds every problem. The command line also uses the spelling suggestions and the small parsers.
#pragma once

#include "core/config/config.h"
#include "core/config/yaml.h"

namespace rehome::config {

using Choices = std::vector<std::string_view>;

// Returns how many typing errors turn `a` into `b`. Each adds, drops or changes a letter, or swaps two.
size_t edit_distance(std::string_view a, std::string_view b);
// Returns "did you mean 'NAME'?" if `written` is close to one of the `valid` names, and otherwise "".
std::string did_you_mean(std::string_view written, const Choices& valid);
// Returns advice for a user who wrote none of the `valid` names: did_you_mean if it has a guess, and
// otherwise the nearest name, with the whole list if that is short.
std::string suggest(std::string_view written, const Choices& valid);
// Returns `path` taken relative to `directory`, normalised, with no trailing slash. Symlinks are not
// followed.
Path resolve(const Path& directory, const Path& path);
// Resolves `path` against the working directory.
Path absolute_path(const Path& path);

// One position in a config file, such as `apps.shop.port`, which may be absent from the file. It borrows the
// Source and the tree.
//
// Each `read` function returns true and stores the value if the setting is present and valid. Otherwise it
// returns false and leaves its argument unchanged. An invalid value is recorded as a problem; an absent one
// is not.
class Setting {
 public:
  Setting(Source& source, const Node& root) : source_(&source), node_(&root), line_(std::max(root.line, 1)) {}

  bool present() const { return node_ != nullptr; }
  bool is(Node::Kind kind) const { return present() && node_->kind == kind; }
  // Requires present().
  const Node& node() const { return *node_; }
  Origin origin() const { return {source_->file, line_}; }
  // The config file's directory, against which relative paths are resolved.
  Path directory() const { return source_->file.parent_path(); }

  // Records a problem with this setting's name and line. Always returns false.
  bool complain(std::string_view what) const;
  // Records "expected WHAT, but found ...". Always returns false.
  bool expected(std::string_view what) const;

  // Returns the value of `key`, which is absent unless this is a map that has the key.
  Setting child(std::string_view key) const;
  // Returns a map's values. Records a problem if the setting is a scalar or a list.
  std::vector<Setting> entries() const;
  // Returns a list's items. Records a problem if the setting is present and is not a list.
  std::vector<Setting> items() const;

  bool read(std::string& out) const;
  bool read(bool& out) const;
  bool read(Path& out) const;
  bool read(int64_t& out, int64_t least, int64_t most) const;
  bool read(Duration& out, Duration least = 1ms) const;
  // Reads a number of bytes, such as 4096, 64MiB or 1.5GB.
  bool read_size(int64_t& out) const;
  // Reads bytes per second: a size, which may end in "/s".
  bool read_rate(int64_t& out) const;
  // Reads a program and its arguments, which must be written as a list.
  bool read_command(std::vector<std::string>& out) const;
  // Returns the index of the value in `choices`. Any other value is recorded as a problem.
  std::optional<size_t> choose(const Choices& choices) const;

  template <NamedEnum T>
  bool read(T& out) const {
    const std::optional<size_t> index = choose(names_of<T>());
    if (index) out = static_cast<T>(*index);
    return index.has_value();
  }
  template <class Kind>
  bool read(Name<Kind>& out) const {
    std::string written;
    return read(written) && accept(Name<Kind>::parse(written), out);
  }
  template <class T>
  bool read(std::vector<T>& out) const {
    std::vector<T> list;
    bool good = is(Node::Kind::list);
    for (const Setting& item : items()) good = item.read(list.emplace_back()) && good;
    if (good) out = std::move(list);
    return good;
  }
  // Stores a parser's value in `out`, or records its error as a problem.
  template <class T>
  bool accept(Result<T> parsed, T& out) const {
    if (parsed) out = std::move(*parsed);
    return parsed || complain(parsed.error().reason);
  }

 private:
  Setting below(const Node* node, std::string name) const;
  const std::string* scalar(std::string_view what) const;

  Source* source_;
  const Node* node_;
  int line_;
  std::string name_;  // For example "apps.shop.port".
};

// A map with a fixed set of keys. Its destructor records a problem for each key in the file that was never
// looked up, so look up every valid key, even when its value is not needed.
class Section {
 public:
  // Keys that begin with `free_prefix` are the user's own, and are never reported as unknown.
  explicit Section(Setting setting, std::string_view free_prefix = {})
      : setting_(std::move(setting)), free_prefix_(free_prefix) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section();

  Setting operator[](const char* key);
  // Like operator[], but records a problem if the key is missing.
  Setting required(const char* key);

 private:
  Setting setting_;
  std::string_view free_prefix_;
  Choices known_;
};

// Parses all of `written` as a decimal integer. Returns nothing if it is not one.
std::optional<int64_t> whole_number(std::string_view written);

}  // namespace rehome::config
