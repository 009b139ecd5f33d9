// Typed values out of a YAML tree. A bad value is noted in its Source and reading goes on, so that one run
// finds every problem.
#pragma once

#include "core/config/config.h"
#include "core/config/yaml.h"

namespace rehome::config {

using Choices = std::vector<std::string_view>;

// How many slips of the hand turn `a` into `b`: a letter added, dropped or changed, or two swapped.
size_t edit_distance(std::string_view a, std::string_view b);
// "did you mean 'NAME'?" if `written` looks like a mistyping of one of the `valid` names; otherwise empty.
std::string did_you_mean(std::string_view written, const Choices& valid);
// What to say to somebody who wrote none of the `valid` names.
std::string suggest(std::string_view written, const Choices& valid);
// Absolute and normal, with no trailing slash.
Path resolve(const Path& directory, const Path& path);
// Against the working directory.
Path absolute_path(const Path& path);

// A place in a file, which may be absent. Each `read` stores the value and returns true if it is there and
// good, and otherwise leaves its argument alone.
class Setting {
 public:
  Setting(Source& source, const Node& root) : source_(&source), node_(&root), line_(std::max(root.line, 1)) {}

  bool present() const { return node_ != nullptr; }
  bool is(Node::Kind kind) const { return present() && node_->kind == kind; }
  const Node& node() const { return *node_; }
  Origin origin() const { return {source_->file, line_}; }
  Path directory() const { return source_->file.parent_path(); }

  // Both note a problem and return false.
  bool complain(std::string_view what) const;
  bool expected(std::string_view what) const;

  Setting child(std::string_view key) const;
  // Of a map and of a list. Either complains of anything else that is present.
  std::vector<Setting> entries() const;
  std::vector<Setting> items() const;

  bool read(std::string& out) const;
  bool read(bool& out) const;
  bool read(Path& out) const;
  bool read(int64_t& out, int64_t least, int64_t most) const;
  bool read(Duration& out, Duration least = 1ms) const;
  bool read_size(int64_t& out) const;
  // Bytes a second: a size, which may end in "/s".
  bool read_rate(int64_t& out) const;
  bool read_command(std::vector<std::string>& out) const;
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
  std::string name_;  // "apps.shop.port"
};

// A map with fixed keys. When it goes, it complains of each key that nobody asked for.
class Section {
 public:
  // Keys that begin with `free_prefix` are the user's own.
  explicit Section(Setting setting, std::string_view free_prefix = {})
      : setting_(std::move(setting)), free_prefix_(free_prefix) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section();

  Setting operator[](const char* key);
  Setting required(const char* key);

 private:
  Setting setting_;
  std::string_view free_prefix_;
  Choices known_;
};

// All of `written` as a decimal number.
std::optional<int64_t> whole_number(std::string_view written);

}  // namespace rehome::config
