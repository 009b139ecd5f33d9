#include "core/tools/sandbox/overlay.h"

#include <array>

#include "core/config/setting.h"

namespace rehome::sandbox {
namespace {

using config::Node;

constexpr std::array<std::string_view, 6> keys_of_a_real_box{"box",      "region", "data_dir",
                                                             "key_file", "store",  "data_store"};

// A number or a boolean is kept as one only if it would be written again in the same way.
Value scalar_as_written(const Node& node) {
  const Value parsed = node.quoted ? Value() : parse_json(node.text).value_or(Value());
  const bool is_typed = parsed.kind() == Value::Kind::integer || parsed.kind() == Value::Kind::real ||
                        parsed.kind() == Value::Kind::boolean;
  return is_typed && to_json(parsed) == node.text ? parsed : Value::string(node.text);
}

bool names_a_file(const Node& parent, const Node& item) {
  if (item.kind != Node::Kind::scalar) return false;
  if (item.key == "library") return is_library_path(item.text);
  if (item.key == "file") return parent.items.size() == 1;
  return parent.key == "exec" && &item == &parent.items.front() && item.text.find('/') != std::string::npos;
}

Value with_absolute_paths(const Node& node, const Path& directory) {
  if (node.kind == Node::Kind::null) return {};
  if (node.kind == Node::Kind::scalar) return scalar_as_written(node);
  Value value = node.kind == Node::Kind::list ? Value::list() : Value::map();
  for (const Node& item : node.items) {
    Value converted = names_a_file(node, item) ? Value::string(config::resolve(directory, item.text))
                                               : with_absolute_paths(item, directory);
    if (node.kind == Node::Kind::list) {
      value.append(std::move(converted));
    } else {
      value.add(item.key, std::move(converted));
    }
  }
  return value;
}

}  // namespace

Value merged(Value base, const Value& top) {
  if (top.is_null()) return base;
  if (base.kind() != Value::Kind::map || top.kind() != Value::Kind::map) return top;
  for (const std::string& key : top.keys()) base.set(key, merged(base[key], top[key]));
  return base;
}

Value nested(const std::vector<std::string>& keys, Value value) {
  for (size_t left = keys.size(); left > 0; --left) {
    Value outer;
    outer.add(keys[left - 1], std::move(value));
    value = std::move(outer);
  }
  return value;
}

tl::expected<Value, Problems> read_overlay(const Path& file) {
  config::Source source{std::filesystem::absolute(file)};
  const Node root = parse_yaml(source).value_or(Node());
  if (root.kind != Node::Kind::map && root.kind != Node::Kind::null)
    source.problems.emplace(root.line, "an overlay is a map with keys such as 'plugins' and 'hooks'");
  for (const Node& item : root.items) {
    if (std::ranges::count(keys_of_a_real_box, item.key) > 0)
      source.problems.emplace(item.line, text("a scratch box has its own '{}'; remove this key", item.key));
  }
  if (source.problems.empty()) return with_absolute_paths(root, source.file.parent_path());
  Problems problems;
  for (const auto& [line, what] : source.problems)
    problems.push_back(text("{}: {}", Origin{file, line}, what));
  return tl::make_unexpected(std::move(problems));
}

}  // namespace rehome::sandbox
