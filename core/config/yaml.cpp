#include "core/config/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // Defines the YAML::Node that parser.h declares.
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "sdk/cpp/base/encoding.h"

namespace rehome::config {
namespace {

constexpr size_t largest_file = size_t{1} << 20U;
constexpr size_t largest_tree = size_t{32} << 20U;
constexpr size_t deepest_tree = 32;

// Builds the tree from the parser's events, because yaml-cpp's own tree hides duplicate keys and does not
// expand merge keys.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(Source& source) : source_(source) {}

  Node take_root() { return std::exchange(root_, {}); }
  int last_line() const { return mark_.line + 1; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    close(begin(Node::Kind::null, mark, "?"), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = begin(Node::Kind::scalar, mark, tag);
    node.text = value;
    close(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    mark_ = mark;
    if (!anchored_.contains(anchor)) give_up("an alias stands inside its own anchor");
    charge(anchored_[anchor], open_.size());
    close(anchored_[anchor], YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(Node::Kind::list, mark, tag), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(Node::Kind::map, mark, tag), anchor});
  }
  void OnSequenceEnd() override { close_innermost(); }
  void OnMapEnd() override { close_innermost(); }

 private:
  // A list or a map whose end has not been parsed yet. Until then, a map's items alternate between key and
  // value.
  struct Open {
    Node node;
    YAML::anchor_t anchor;
  };

  [[noreturn]] void give_up(const std::string& why) const { throw YAML::RepresentationException(mark_, why); }
  void complain(int line, std::string what) { source_.problems.emplace(line, std::move(what)); }

  // Counts `node` against the limits on size and depth, which aliases could otherwise multiply.
  void charge(const Node& node, size_t depth) {
    size_ += sizeof node + node.key.size() + node.text.size();
    if (size_ > largest_tree)
      give_up(text("the file holds too many values: over {} MiB, with its anchors and aliases spelled out",
                   largest_tree >> 20U));
    if (depth > deepest_tree) give_up(text("the file is nested more than {} deep", deepest_tree));
    for (const Node& item : node.items) charge(item, depth + 1);
  }

  Node begin(Node::Kind kind, const YAML::Mark& mark, const std::string& tag) {
    mark_ = mark;
    Node node{.kind = kind, .line = last_line(), .quoted = tag != "?"};
    if (node.quoted && tag != "!" && tag != "tag:yaml.org,2002:str") {
      complain(node.line, text("the tag {} means nothing here; remove it, or put it in quotes", shown(tag)));
    }
    charge(node, open_.size());
    return node;
  }

  void close(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(node, open_.size());
      anchored_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
    } else {
      open_.back().node.items.push_back(std::move(node));
    }
  }

  void close_innermost() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.node.kind == Node::Kind::map) done.node.items = paired(std::move(done.node.items));
    close(std::move(done.node), done.anchor);
  }

  std::vector<Node> paired(std::vector<Node> in_turn) {
    std::vector<Node> entries;
    std::vector<Node> merged;
    std::map<std::string, int> lines;
    for (size_t i = 0; i + 1 < in_turn.size(); i += 2) {
      const Node& key = in_turn[i];
      Node& value = in_turn[i + 1];
      value.key = key.text;
      value.line = key.line;
      if (key.kind != Node::Kind::scalar) {
        complain(key.line, "a key must be a name; put it in quotes");
      } else if (const auto [first, is_new] = lines.emplace(key.text, key.line); !is_new) {
        complain(key.line, text("duplicate key {}, first set on line {}; keep one of them", shown(key.text),
                                first->second));
      } else if (key.text != "<<" || key.quoted) {
        entries.push_back(std::move(value));
      } else {
        merged = value.kind == Node::Kind::list ? std::move(value.items) : std::vector{std::move(value)};
      }
    }
    for (Node& map : merged) merge(std::move(map), lines, entries);
    return entries;
  }

  void merge(Node map, std::map<std::string, int>& lines, std::vector<Node>& entries) {
    if (map.kind != Node::Kind::map) return complain(map.line, "'<<' takes a map, or a list of maps");
    for (Node& entry : map.items) {
      if (lines.emplace(entry.key, entry.line).second) entries.push_back(std::move(entry));
    }
  }

  Source& source_;
  YAML::Mark mark_;
  size_t size_ = 0;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchored_;
  Node root_;
};

int line_at(std::string_view content, size_t offset) {
  return 1 + static_cast<int>(std::count(content.begin(), content.begin() + offset, '\n'));
}

// Returns the line and the message for a syntax error. yaml-cpp notices common mistakes, such as a tab, only
// on a later line and does not name them, so this looks for them first.
std::pair<int, std::string> explained(const YAML::Exception& error, std::string_view content) {
  const int last = std::min(error.mark.line + 1, line_at(content, content.size() - 1));
  int number = 0;
  std::string_view code;
  for (const std::string_view line : split(content, '\n')) {
    if (++number > last) break;
    code = line.substr(0, line.find('#'));
    const bool has_tab = code.find('\t') < code.find_first_not_of(" \t") && !trim(code).empty();
    if (has_tab) return {number, "bad YAML: this line is indented with a tab; use spaces"};
    if (code.find("\u00A0") < code.find_first_of("\"'")) {
      return {number, "bad YAML: this line has a no-break space; type a plain one"};
    }
  }
  const bool may_lack_quotes = code.find_first_of("{*") != std::string_view::npos;
  return {last, text("bad YAML: {}{}", escape_controls(error.msg),
                     may_lack_quotes ? R"(; text such as "{port}" or "*.log" needs quotes)" : "")};
}

std::optional<Node> parse_text(const std::string& content, Source& source) {
  // yaml-cpp lets an unclosed quote swallow the rest of a file that ends in a line break.
  std::istringstream stream(content + (content.ends_with('\n') ? "#" : "\n#"));
  TreeBuilder builder(source);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Node root = builder.take_root();
    // Bounded, because the parser never gets past some stray characters.
    for (int extra = 0; parser.HandleNextDocument(builder); ++extra) {
      if (const Node next = builder.take_root(); next.kind != Node::Kind::null || extra > 0) {
        source.problems.emplace(next.line, "a second YAML document begins; check the indentation and '---'");
        break;
      }
    }
    return root;
  } catch (const YAML::RepresentationException& refusal) {
    source.problems.emplace(refusal.mark.line + 1, refusal.msg);
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      source.problems.emplace(builder.last_line(), "bad YAML: a quote here or below is never closed");
    } else {
      source.problems.insert(explained(error, content));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Node> parse_yaml(Source& source) {
  const Result<std::string> bytes = read_file(source.file, largest_file);
  if (!bytes) {
    source.problems.emplace(0, bytes.error().str());
    return std::nullopt;
  }
  const std::string content = replace_all(replace_all(*bytes, "\r\n", "\n"), "\r", "\n");
  const auto control = std::find_if(content.begin(), content.end(),
                                    [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; });
  if (control == content.end()) return parse_text(content, source);
  source.problems.emplace(line_at(content, static_cast<size_t>(control - content.begin())),
                          "this is not plain text; save the file as UTF-8, without control characters");
  return std::nullopt;
}

std::string shown(std::string_view written) { return "'" + escape_controls(written.substr(0, 80)) + "'"; }

}  // namespace rehome::config
