#include "core/config/setting.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::config {
namespace {

std::string name_below(const std::string& parent, std::string_view key) {
  return (parent.empty() ? "" : parent + ".") + escape_controls(key.substr(0, 80));
}

std::optional<int64_t> bytes_in(std::string_view written) {
  constexpr std::array<std::pair<std::string_view, double>, 10> units{{{"", 1},
                                                                       {"b", 1},
                                                                       {"kib", 0x1p10},
                                                                       {"mib", 0x1p20},
                                                                       {"gib", 0x1p30},
                                                                       {"tib", 0x1p40},
                                                                       {"kb", 1e3},
                                                                       {"mb", 1e6},
                                                                       {"gb", 1e9},
                                                                       {"tb", 1e12}}};
  double amount = 0;
  const auto [end, error] = std::from_chars(written.begin(), written.end(), amount, std::chars_format::fixed);
  const std::string unit = ascii_lower(trim({end, written.end()}));
  for (const auto& [name, bytes] : units) {
    const double total = amount * bytes;
    // A fraction of a byte must not become 0, which may mean no limit.
    if (error == std::errc() && name == unit && total >= 0 && total < 0x1p62)
      return static_cast<int64_t>(total > 0 ? std::max(total, 1.0) : 0);
  }
  return std::nullopt;
}

constexpr size_t longest_compared = 80;

// Returns the valid name that is closest to `written`, after its edit distance.
std::pair<size_t, std::string_view> nearest_name(std::string_view written, const Choices& valid) {
  const std::string typed = ascii_lower(written.substr(0, longest_compared));
  std::pair<size_t, std::string_view> nearest{SIZE_MAX, ""};
  for (const std::string_view name : valid) nearest = std::min(nearest, {edit_distance(typed, name), name});
  return nearest;
}

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = cost[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      best = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                       cost[i - 1][j - 1] + static_cast<size_t>(a[i - 1] != b[j - 1])});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) best = std::min(best, cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

std::string did_you_mean(std::string_view written, const Choices& valid) {
  const auto [distance, name] = nearest_name(written, valid);
  const size_t most_edits = 1 + std::min(written.size(), longest_compared) / 4;
  return distance <= most_edits ? text("did you mean '{}'?", name) : "";
}

std::string suggest(std::string_view written, const Choices& valid) {
  constexpr size_t longest_list = 30;
  if (std::string guess = did_you_mean(written, valid); !guess.empty()) return guess;
  return text("the nearest valid name is '{}'{}", nearest_name(written, valid).second,
              valid.size() <= longest_list ? ", of " + join(valid) : "");
}

Path resolve(const Path& directory, const Path& path) {
  const Path normal = (directory / path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

Path absolute_path(const Path& path) {
  std::error_code no_working_directory;
  return resolve(std::filesystem::current_path(no_working_directory), path);
}

std::optional<int64_t> whole_number(std::string_view written) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(written.begin(), written.end(), number);
  return error == std::errc() && end == written.end() ? std::optional(number) : std::nullopt;
}

bool Setting::complain(std::string_view what) const {
  source_->problems.emplace(line_, name_.empty() ? std::string(what) : text("{}: {}", name_, what));
  return false;
}

// The message does not quote the value, which may be a secret in the wrong place.
bool Setting::expected(std::string_view what) const {
  constexpr std::array found{"no value", "a single value", "a list", "a map"};
  const bool placeholder =
      is(Node::Kind::map) && node_->items.size() == 1 && node_->items[0].kind == Node::Kind::null;
  return complain(text("expected {}, but found {}{}", what, found.at(static_cast<size_t>(node_->kind)),
                       placeholder ? "; a placeholder needs quotes, as in \"{port}\"" : ""));
}

Setting Setting::below(const Node* node, std::string name) const {
  Setting inner = *this;
  inner.node_ = node;
  inner.line_ = node != nullptr ? node->line : line_;
  inner.name_ = std::move(name);
  return inner;
}

Setting Setting::child(std::string_view key) const {
  const Node* found = nullptr;
  if (is(Node::Kind::map)) {
    for (const Node& item : node_->items) found = item.key == key ? &item : found;
  }
  return below(found, name_below(name_, key));
}

std::vector<Setting> Setting::entries() const {
  std::vector<Setting> all;
  if (is(Node::Kind::map)) {
    for (const Node& item : node_->items) all.push_back(below(&item, name_below(name_, item.key)));
  } else if (present() && !is(Node::Kind::null)) {
    expected("a map of 'key: value' pairs");
  }
  return all;
}

std::vector<Setting> Setting::items() const {
  std::vector<Setting> all;
  if (is(Node::Kind::list)) {
    for (const Node& item : node_->items) all.push_back(below(&item, name_));
  } else if (present()) {
    expected("a list such as [one, two]");
  }
  return all;
}

const std::string* Setting::scalar(std::string_view what) const {
  if (is(Node::Kind::scalar)) return &node_->text;
  if (present()) expected(what);
  return nullptr;
}

bool Setting::read(std::string& out) const {
  const std::string* written = scalar("text");
  if (written == nullptr) return false;
  if (written->find('\0') != std::string::npos) return complain("it holds a NUL character; remove that");
  out = *written;
  return true;
}

bool Setting::read(bool& out) const {
  const std::string* written = scalar("true or false");
  if (written == nullptr) return false;
  const std::string word = ascii_lower(*written);
  const bool truth = word == "true" || word == "yes" || word == "on";
  if (!truth && word != "false" && word != "no" && word != "off") {
    return complain(text("{} is neither true nor false", shown(*written)));
  }
  out = truth;
  return true;
}

bool Setting::read(Path& out) const {
  std::string written;
  if (!read(written)) return false;
  if (written.empty()) return complain("the path is empty");
  if (written.starts_with('~')) return complain("'~' is not expanded here; write the whole path");
  if (written.starts_with("\u201C") || written.starts_with("\u2018"))
    return complain("the path is in curly quotes; type straight ones");
  if (written.starts_with("\u00A0") || written.ends_with("\u00A0"))
    return complain("the path begins or ends with a no-break space; remove it");
  out = resolve(directory(), written);
  return true;
}

bool Setting::read(int64_t& out, int64_t least, int64_t most) const {
  const std::string* written = scalar("a whole number");
  if (written == nullptr) return false;
  const std::optional<int64_t> number = whole_number(replace_all(std::string(trim(*written)), "_", ""));
  if (!number || *number < least || *number > most) {
    return complain(text("{} is not a whole number from {} to {}", shown(*written), least, most));
  }
  out = *number;
  return true;
}

bool Setting::read(Duration& out, Duration least) const {
  const std::string* written = scalar("a duration such as 30s");
  if (written == nullptr) return false;
  const Result<Duration> duration = parse_duration(*written);
  if (!duration) return complain(text("{} is not a duration such as 500ms, 30s, 5m or 2h", shown(*written)));
  if (*duration < least) return complain(text("it must be at least {}", format_duration(least)));
  out = *duration;
  return true;
}

bool Setting::read_size(int64_t& out) const {
  const std::string* written = scalar("a size such as 64MiB");
  if (written == nullptr) return false;
  const std::optional<int64_t> bytes = bytes_in(trim(*written));
  if (!bytes) return complain(text("{} is not a size such as 4096, 64MiB or 1.5GB", shown(*written)));
  out = *bytes;
  return true;
}

bool Setting::read_rate(int64_t& out) const {
  const std::string* written = scalar("a rate such as 20MiB/s");
  if (written == nullptr) return false;
  std::string_view size = trim(*written);
  if (size.ends_with("/s")) size.remove_suffix(2);
  const std::optional<int64_t> bytes = bytes_in(size);
  if (!bytes) return complain(text("{} is not a rate in bytes such as 20MiB/s or 1.5GB/s", shown(*written)));
  out = *bytes;
  return true;
}

bool Setting::read_command(std::vector<std::string>& out) const {
  if (is(Node::Kind::scalar)) return expected("a list such as [program, argument], since no shell splits it");
  return read(out) && ((!out.empty() && !out[0].empty()) || complain("it names no program"));
}

std::optional<size_t> Setting::choose(const Choices& choices) const {
  const std::string* written = scalar("one of " + join(choices));
  if (written == nullptr) return std::nullopt;
  const auto found = std::find(choices.begin(), choices.end(), *written);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  complain(text("unknown value {}; {}", shown(*written), suggest(*written, choices)));
  return std::nullopt;
}

Section::~Section() {
  for (const Setting& entry : setting_.entries()) {
    const std::string& key = entry.node().key;
    const bool is_free = !free_prefix_.empty() && key.starts_with(free_prefix_);
    if (!is_free && std::find(known_.begin(), known_.end(), key) == known_.end()) {
      entry.complain("unknown key; " + suggest(key, known_));
    }
  }
}

Setting Section::operator[](const char* key) {
  known_.emplace_back(key);
  return setting_.child(key);
}

Setting Section::required(const char* key) {
  Setting setting = (*this)[key];
  const bool is_map = setting_.is(Node::Kind::map) || setting_.is(Node::Kind::null);
  if (is_map && !setting.present()) setting.complain("this key is missing; add it");
  return setting;
}

}  // namespace rehome::config
