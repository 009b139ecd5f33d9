// The command `plugin new`, which makes a renamed copy of one of the SDK's examples.
#include <algorithm>
#include <array>

#include "core/tools/cli/commands.h"
#include "sdk/cpp/base/digest.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

// Each has a folder of that name among the examples, in which the plugin is called my-KIND.
constexpr std::array<std::string_view, 9> plugin_kinds{
    "pager", "store", "router", "runtime", "wrapper", "landing-item", "archive", "sealer", "rollback"};
constexpr size_t longest_name = 63;
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
// Words that mean something in the config, and targets that CMake defines itself.
constexpr std::array<std::string_view, 13> reserved_names{"off",  "core",    "null",      "true", "false",
                                                          "all",  "clean",   "depend",    "help", "install",
                                                          "test", "package", "preinstall"};

struct Scaffold {
  std::string name;
  std::string kind;
  Path dir;
  std::vector<std::string> files;
  Path prefix;
  std::vector<std::string> next;  // Shell commands that build and test it.
  REHOME_FIELDS(name, kind, dir, files, prefix, next)
};

bool is_well_formed(std::string_view name) {
  return name.size() <= longest_name && name.find_first_of(letters) == 0 &&
         name.find_first_not_of(text("{}0123456789-", letters)) == std::string_view::npos;
}

Refusable<void> check_name(const std::string& name, const std::string& kind,
                           const Installation& installation) {
  if (!is_well_formed(name)) {
    return refuse(RefusalCode::invalid_request,
                  "'{}' is not a plugin's name; give a lowercase letter, then up to {} of a-z, 0-9 and -",
                  name, longest_name - 1);
  }
  if (std::ranges::count(reserved_names, name) > 0) {
    return refuse(RefusalCode::invalid_request, "'{}' means something to the config or to CMake; try {}-{}",
                  name, name, kind);
  }
  if (TRY(locally(is_present(installation.plugin_dir / (name + ".so")))))
    return refuse(RefusalCode::invalid_request, "'{}' is a bundled plugin; choose another name", name);
  // A store's name is also the scheme of its URLs.
  const Path namesake = installation.plugin_dir / text("store-{}.so", name);
  if (kind == "store" && (name == "file" || TRY(locally(is_present(namesake)))))
    return refuse(RefusalCode::invalid_request, "a bundled store serves {}://; choose another name", name);
  return {};
}

Status write_renamed(const Path& example, const Scaffold& scaffold, const Path& draft) {
  TRY(make_directories(draft, 0755));
  for (const std::string& file : scaffold.files) {
    const std::string content = TRY(read_file(example / file));
    TRY(write_durably(draft / file, replace_all(content, "my-" + scaffold.kind, scaffold.name), 0644));
  }
  return rename_durably(draft, scaffold.dir);
}

// Writes to a temporary folder and renames that, so the plugin's folder appears complete or not at all.
Status copy_example(const Path& example, const Scaffold& scaffold) {
  const Path draft = scaffold.dir.parent_path() / text(".{}.{}", scaffold.name, random_hex(4));
  Status written = write_renamed(example, scaffold, draft);
  if (!written) TRY(remove_durably(draft));
  return written;
}

// Returns the name of the example's folder. Those named after a language are pagers that need no library.
Refusable<std::string> choose_example(const CommandArgs& args) {
  const std::string kind = args["--kind"];
  const std::string language = args["--lang"];
  if (args.has("--lang") && language != "c" && language != "cpp")
    return refuse(RefusalCode::invalid_request, "--lang is c or cpp, not '{}'", language);
  if (!args.has("--kind")) {
    if (args.has("--lang")) return language;
    return refuse(RefusalCode::invalid_request, "give --kind, which is one of {}", join(plugin_kinds));
  }
  if (std::ranges::count(plugin_kinds, kind) == 0)
    return refuse(RefusalCode::invalid_request, "--kind is one of {}, not '{}'", join(plugin_kinds), kind);
  if (language != "c") return kind;
  if (kind == "pager") return language;
  return refuse(RefusalCode::invalid_request, "only a pager comes in C; leave --lang out to get C++");
}

Refusable<Exit> new_plugin(Cli& cli, const CommandArgs& args) {
  const std::string name = args["NAME"];
  const std::string kind = args.has("--kind") ? args["--kind"] : "pager";
  const std::string folder = TRY(choose_example(args));
  const Installation installation = Installation::find();
  TRY(check_name(name, kind, installation));
  if (TRY(locally(is_present(name))))
    return refuse(RefusalCode::already_exists, "{} exists already, and rehome will not overwrite it", name);

  const Path prefix = installation.plugin_dir.parent_path().parent_path();
  const Path example = prefix / "share/rehome/examples" / folder;
  const Scaffold scaffold{
      .name = name,
      .kind = kind,
      .dir = std::filesystem::absolute(name),
      .files = TRY(locally(list_directory(example))),
      .prefix = prefix,
      .next = {text("cmake -S {0} -B {0}/build -DCMAKE_PREFIX_PATH={1}", name, shell_word(prefix)),
               text("cmake --build {}/build", name),
               text("(cd {}/build && ctest --output-on-failure)", name)}};
  if (scaffold.files.empty())
    return refuse(RefusalCode::failed, "there is no example in {}; install rehome again", example);
  TRY(locally(copy_example(example, scaffold)));
  return cli.print(encode(scaffold),
                   text("wrote {0}/ with {1}\nBuild and test it against this rehome's SDK:\n  {2}\n"
                        "{0}/README.md says how to verify and wire it.",
                        name, join(scaffold.files), join(scaffold.next, "\n  ")));
}

}  // namespace

void add_plugin_new_command(const CommandBuilder& plugin) {
  plugin.command("new", "Write a working plugin with its test, in a new folder", new_plugin)
      .argument("NAME", "The plugin's name, and the folder's")
      .option("--kind", "KIND", text("One of {}", join(plugin_kinds)).c_str())
      .option("--lang", "c|cpp", "Its language. Without --kind, it is a pager that needs no library")
      .example("oncall --kind pager");
}

}  // namespace rehome
