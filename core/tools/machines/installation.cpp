#include "core/tools/machines/installation.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <cstring>
#include <set>

#include "core/config/config.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome {
namespace {

constexpr const char* oldest_kernel = "5.9";

Path own_prefix() { return own_program().parent_path().parent_path(); }

bool is_older(const std::string& version, const std::string& other) {
  return ::strverscmp(version.c_str(), other.c_str()) < 0;
}

// The portable build records the C library that it was built against. Any other may need all of this
// machine's.
std::string needed_glibc() {
  return std::string(trim(read_file(own_prefix() / "share/rehome/glibc").value_or(::gnu_get_libc_version())));
}

// Returns the paths of the system's libraries that this installation uses and the machine lacks. libcurl is
// loaded at run time, so ldd has to be told of it.
Result<std::vector<std::string>> libraries_lacking(const Machine& machine) {
  const std::string own = TRY(
      Machine().run(R"(LD_PRELOAD=libcurl.so.4 ldd "$1/bin/rehome" "$1"/lib/rehome/* 2>/dev/null || true)",
                    {own_prefix()}));
  const std::string present = TRY(machine.run("ldconfig -p"));
  std::set<std::string> paths;
  for (const std::string_view line : split(own, '\n')) {
    const auto [name, rest] = split_once(trim(line), " => ");
    const std::string_view path = split_once(rest, " (").first;
    if (path.starts_with('/') && !path.starts_with(own_prefix().native()) &&
        present.find(text("\t{} ", name)) == std::string::npos &&
        !is_present(own_prefix() / "lib/rehome-libraries" / name).value_or(false))
      paths.emplace(path);
  }
  return std::vector<std::string>(paths.begin(), paths.end());
}

Status install(const Machine& machine) {
  std::vector<std::string> arguments = TRY(libraries_lacking(machine));
  arguments.insert(arguments.begin(), own_prefix());
  std::string archive = TRY(Machine().run(R"(stage=$(mktemp -d); trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/bin" "$stage/lib/rehome-libraries" "$stage/share"
cp "$1/bin/rehome" "$stage/bin"; cp -R "$1/lib/rehome" "$stage/lib"; cp -R "$1/share/rehome" "$stage/share"
[ ! -d "$1/lib/rehome-libraries" ] || cp -R "$1/lib/rehome-libraries" "$stage/lib"
shift; for library; do cp -L "$library" "$stage/lib/rehome-libraries"; done
tar -C "$stage" --owner=0 --group=0 --mode=u+w,go-w,a+rX -cf - . | gzip -1)",
                                          arguments));
  TRY(machine.run(R"(umask 022; rm -rf "$1.new" "$1.old"; mkdir -p "$1.new" "${2%/*}"; tar -C "$1.new" -xzf -
"$1.new/bin/rehome" --version >/dev/null; sync -f "$1.new"
[ ! -e "$1" ] || mv "$1" "$1.old"; mv "$1.new" "$1"; rm -rf "$1.old"
[ -e "$2" ] || ln -sfn "$1/bin/rehome" "$2")",
                  {layout::prefix, layout::link}, std::move(archive)));
  return {};
}

}  // namespace

Path own_program() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error);
}

Result<BoxName> box_name_of(const Machine& machine) {
  const std::string name = TRY(machine.run("uname -n"));
  return BoxName::parse(split(trim(name), '.').front()).value_or(BoxName::parse("box").value());
}

Status check_platform(const Machine& machine, Changes& changes) {
  const std::string facts =
      TRY(machine.run(R"sh(uname -m; uname -r; echo "$(getconf GNU_LIBC_VERSION 2>/dev/null)"
if [ -d /run/systemd/system ]; then systemctl --version | head -n 1; else echo; fi)sh"));
  std::vector<std::string_view> lines = split(facts, '\n');
  lines.resize(4);
  utsname own{};
  ::uname(&own);
  const std::string glibc(split_once(lines[2], " ").second);
  const auto block = [&](const std::string& problem) {
    changes.blockers.push_back(text("{} {}", machine.name(), problem));
  };
  if (lines[0] != own.machine)
    block(text("has the architecture {}, and this build of rehome is for {}", lines[0], own.machine));
  if (is_older(std::string(lines[1]), oldest_kernel))
    block(text("runs Linux {}, and rehome needs {}", lines[1], oldest_kernel));
  if (glibc.empty() || is_older(glibc, needed_glibc())) {
    block(text("has {}, and this build of rehome needs glibc {}; the tarball needs only 2.28",
               glibc.empty() ? "no glibc" : lines[2], needed_glibc()));
  }
  // The guard is an ExecCondition=, which came with version 243.
  if (is_older(std::string(split_once(lines[3], " ").second), "243"))
    block("does not run systemd 243 or later");
  return {};
}

Result<Path> plan_installation(const Machine& machine, Changes& changes) {
  const std::string found = TRY(machine.run(R"sh(for program in /usr/bin/rehome /usr/local/bin/rehome "$1"; do
if [ -x "$program" ]; then echo "$(readlink -f "$program") $("$program" --version)"; break; fi; done)sh",
                                            {layout::program}));
  const auto [program, version] = split_once(trim(found), " rehome ");
  if (version == release_version()) return Path(program);
  if (!program.empty() && program != layout::program.native()) {
    changes.blockers.push_back(
        text("{} has rehome {} in {}, and this is {}; install the same version on both", machine.name(),
             version, program, release_version()));
  }
  changes.add(machine, text("install rehome {} in {}", release_version(), layout::prefix),
              [&machine] { return install(machine); });
  return layout::program;
}

Status plan_agent(const Machine& machine, const Path& program, bool restarts, Changes& changes) {
  constexpr const char* unit = "rehome-agent.service";
  if (!TRY(machine.test(R"(systemctl cat "$1" | grep -qF "ExecStart=$2 ")", {unit, program}))) {
    const std::string content = TRY(read_file(own_prefix() / "share/rehome" / unit));
    TRY(changes.add_file(machine, layout::units / unit,
                         replace_all(content, "/usr/bin/rehome", program.native()), 0644,
                         "the agent's unit"));
  }
  if (restarts || !TRY(machine.test(R"(systemctl is-enabled "$1"; systemctl is-active "$1")", {unit}))) {
    changes.add_script(machine, "enable and start the agent",
                       R"(systemctl daemon-reload; systemctl --quiet enable "$1"
systemctl restart "$1" || { journalctl --no-pager -o cat -n 5 -u "$1" >&2; exit 1; })",
                       {unit});
  }
  return {};
}

std::string yaml_word(const std::string& word) { return to_json(Value::string(word)); }

std::string config_head(const BoxName& box, const Region& region, const std::string& store) {
  return text(
      "# rehome's config for this box. `rehome check` tries it.\nbox: {}\nregion: {}\ndata_dir: "
      "{}\nkey_file: {}\nstore: {}\n",
      yaml_word(box.str()), yaml_word(region.str()), layout::data_dir, layout::key, yaml_word(store));
}

}  // namespace rehome
