#include "core/tools/verify/subject.h"

#include "core/config/sections.h"
#include "core/host/description.h"

namespace rehome::verify {
namespace {

using config::Node;
using Found = tl::expected<Subject, Problems>;

tl::unexpected<Problems> problem(std::string what) { return tl::make_unexpected(Problems{std::move(what)}); }

tl::expected<Path, Problems> find_library(const std::string& written) {
  std::error_code absent;
  if (is_library_path(written)) {
    if (std::filesystem::is_regular_file(written, absent)) return std::filesystem::absolute(written);
    return problem(text("{}: there is no such file; give a library's path, or a bundled name", written));
  }
  const std::map<std::string, Path> bundled = bundled_libraries(Installation::find().plugin_dir);
  if (bundled.contains(written)) return bundled.at(written);
  config::Choices names;
  for (const auto& [name, path] : bundled) names.emplace_back(name);
  return problem(text("{} is no bundled plugin, and a path needs a slash; {}", config::shown(written),
                      config::suggest(written, names)));
}

// Returns the box's entries that load `library`. If there is none, it returns those that load a file of the
// same name, so that a fresh build can be verified with the installed library's config.
std::vector<std::string> entries_for(const Path& library, const Config& config) {
  std::vector<std::string> same;
  std::vector<std::string> same_name;
  for (const auto& [name, entry] : config.plugins) {
    if (entry.origin.file != config.file) continue;
    std::error_code absent;
    if (std::filesystem::equivalent(entry.library, library, absent)) same.push_back(name);
    if (entry.library.filename() == library.filename()) same_name.push_back(name);
  }
  return same.empty() ? same_name : same;
}

Found in_box_config(const std::string& library, const Path& file) {
  const Config config = TRY(load_config(file, Installation::find()));
  const auto subject = [&](const Path& path, const std::string& entry) {
    return Subject{path, entry, config.plugins.at(entry), config.box.name.str(), config.box.region.str()};
  };
  const auto named = config.plugins.find(library);
  if (named != config.plugins.end() && named->second.origin.file == config.file) {
    const PluginEntry& entry = named->second;
    const Result<std::string> bytes = read_file(entry.library, largest_library);
    if (!bytes) return problem(text("{}: {}", entry.origin, bytes.error()));
    if (const OrDefect<> pinned = check_pin(entry, sha256(*bytes)); !pinned)
      return problem(text("{}: {}", entry.origin, pinned.error().advice));
    return subject(entry.library, library);
  }
  const Path path = TRY(find_library(library));
  const std::vector<std::string> entries = entries_for(path, config);
  if (entries.size() == 1) return subject(path, entries.front());
  if (!entries.empty())
    return problem(text("{}: the entries {} all load {}; name one of them", file, join(entries), library));
  if (named != config.plugins.end()) return subject(path, library);
  return problem(
      text("{}: no entry under 'plugins' loads {}; add one, or leave --config out", file, library));
}

Node map_of(std::string key, std::vector<Node> items) {
  return {.kind = Node::Kind::map, .line = 1, .key = std::move(key), .items = std::move(items)};
}

// Reads a file that holds only the plugin's config. It is wrapped in a `plugins:` entry, so that its values
// are read exactly as they would be in a box's config.
Found in_own_config(const Path& library, config::Source& source, Node written) {
  Subject subject{.library = library};
  written.key = "config";
  const Node path{.kind = Node::Kind::scalar, .line = 1, .key = "library", .text = library};
  const Node root = map_of("", {map_of("plugins", {map_of(subject.name, {path, std::move(written)})})});
  Config config;
  config::Section top({source, root});
  config::WiringReader(config, Installation::find().plugin_dir).read(top);
  subject.entry = config.plugins.at(subject.name);
  return subject;
}

}  // namespace

Found find_subject(const std::string& library, const Path& file) {
  if (file.empty()) return Subject{.library = TRY(find_library(library))};
  config::Source source{std::filesystem::absolute(file)};
  const std::optional<Node> root = parse_yaml(source);
  Found found;
  if (root) {
    const config::Setting top(source, *root);
    if (top.child("box").present() && (top.child("data_dir").present() || top.child("plugins").present()))
      return in_box_config(library, file);
    found = in_own_config(TRY(find_library(library)), source, *root);
  }
  if (source.problems.empty()) return found;
  Problems problems;
  for (const auto& [line, what] : source.problems)
    problems.push_back(text("{}: {}", Origin{file, line}, what));
  return tl::make_unexpected(std::move(problems));
}

}  // namespace rehome::verify
