#include <gmock/gmock.h>

#include "core/config/config.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "tests/kit/test_box.h"

namespace rehome::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// With one line for the store, what a test adds begins on line 5.
constexpr const char* box_without_store = "box: one\ndata_dir: data\nkey_file: keys/key.txt\n";

class ConfigTest : public ::testing::Test {
 protected:
  ConfigTest() {
    must(write_durably(installation.plugin_dir / "bundled-pager.so", ""));
    must(
        write_durably(installation.default_wiring,
                      "plugins: {dir: {library: store-dir, config: {sync: true}}, land: {library: landing}}\n"
                      "hooks: {store: dir, store.wait: land, landing: land, progress: core}\n"));
  }

  tl::expected<Config, Problems> load(const std::string& whole) const {
    must(write_durably(file, whole));
    return load_config(file, installation);
  }
  Config good_file(const std::string& whole) const {
    tl::expected<Config, Problems> loaded = load(whole);
    if (!loaded) throw std::runtime_error(join(loaded.error(), "\n"));
    return std::move(*loaded);
  }
  // Without the file's name, which each must begin with.
  Problems bad_file(const std::string& whole) const {
    const tl::expected<Config, Problems> loaded = load(whole);
    Problems problems = loaded ? Problems() : loaded.error();
    for (std::string& problem : problems) {
      EXPECT_THAT(problem, AllOf(StartsWith(file.native() + ":"), Not(HasSubstr("\n"))));
      problem.erase(0, file.native().size() + 1);
    }
    return problems;
  }
  static std::string with_store(const std::string& url) {
    return box_without_store + ("store: " + url + "\n");
  }
  Config good(const std::string& more) const { return good_file(with_store("store") + more); }
  Problems bad(const std::string& more) const { return bad_file(with_store("store") + more); }

  // Each line of YAML has just one problem, which holds the given words.
  using Cases = std::initializer_list<std::pair<const char*, const char*>>;
  void expect_problems(Cases cases, const std::string& before = "", const std::string& after = "") const {
    for (const auto& [yaml, words] : cases) {
      EXPECT_THAT(bad(text("{}{}{}", before, yaml, after)),
                  ElementsAre(AllOf(StartsWith("5: "), HasSubstr(words))))
          << yaml;
    }
  }
  std::string beside(const char* relative) const { return scratch / "etc" / relative; }

  ScratchDir scratch;
  Path file = beside("rehome.yaml");
  Installation installation{scratch / "lib", scratch / "wiring.yaml"};
};

TEST_F(ConfigTest, FourKeysMakeABox) {
  const Config config = good("");
  EXPECT_EQ(config.box.name.str(), "one");
  EXPECT_EQ(config.box.region.str(), "home");
  EXPECT_EQ(config.box.data_store, "");
  EXPECT_TRUE(config.has_data_store);
  EXPECT_THAT(config.moves.modes, ElementsAre(Mode::offline, Mode::live));
  EXPECT_EQ(config.console.address, "127.0.0.1");
}

TEST_F(ConfigTest, EveryProblemIsReportedInOneRunInTheOrderOfTheLines) {
  EXPECT_THAT(
      bad("regoin: ie\n"
          "box: two\n"
          "moves:\n"
          "  max_moves: [1]\n"
          "hooks:\n"
          "  landing.timer: off\n"
          "  page: [bundled-pagr]\n"
          "apps:\n"
          "  shop:\n"
          "    integrity: ful\n"),
      ElementsAre("5: regoin: unknown key; did you mean 'region'?",
                  "6: duplicate key 'box', first set on line 1; keep one of them",
                  "8: moves.max_moves: expected a whole number, but found a list",
                  "10: hooks.landing.timer: unknown hook; did you mean 'landing.timers'?",
                  AllOf(StartsWith("11: hooks.page: unknown plugin"), HasSubstr("mean 'bundled-pager'?")),
                  "13: apps.shop.command: this key is missing; add it",
                  "14: apps.shop.integrity: unknown value 'ful'; did you mean 'full'?"));
}

TEST_F(ConfigTest, AnEmptyFileNamesEachRequiredKey) {
  for (const char* empty : {"", "# nothing\n", "---\n"}) {
    EXPECT_THAT(bad_file(empty), ElementsAre(HasSubstr("box: this key is missing"), HasSubstr("data_dir"),
                                             HasSubstr("key_file"), HasSubstr("store")));
  }
  EXPECT_THAT(bad_file("- box\n"), ElementsAre(HasSubstr("expected a map")));
}

TEST_F(ConfigTest, AFileThatCannotBeReadIsNamed) {
  EXPECT_THAT(load_config(file, installation).error(),
              ElementsAre(StartsWith(file.native() + ": cannot open")));
  must(remove_durably(installation.default_wiring));
  EXPECT_THAT(load(with_store("s")).error(), ElementsAre(StartsWith(installation.default_wiring.native())));
}

TEST_F(ConfigTest, WordsThatYamlOnceTookForTruthsStayWords) {
  const Config config = good(
      "region: no\nhooks: {rollback: off}\n"
      "apps: {a: {command: [true, 010], integrity: off, regions: [no, on], movable: No, env: {A: yes, B: "
      "1.10}}}");
  const App& app = config.apps.at("a");
  EXPECT_EQ(config.box.region.str(), "no");
  EXPECT_EQ(config.hooks.at("rollback").kind, Binding::Kind::off);
  EXPECT_THAT(app.command, ElementsAre("true", "010"));
  EXPECT_EQ(app.integrity, Integrity::off);
  EXPECT_EQ(join(app.regions), "no, on");
  EXPECT_FALSE(app.movable);
  EXPECT_EQ(app.env, (Variables{{"A", "yes"}, {"B", "1.10"}}));
}

TEST_F(ConfigTest, AFileFromAnotherEditorReadsTheSame) {
  const std::string yaml = with_store("store") + "moves:\n  max_moves: \"3\"\nregion: ie";
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + yaml, replace_all(yaml, "\n", "\r\n"), replace_all(yaml, "\n", "\r"),
        "---\n" + yaml + "\n...\n", yaml + "\n---\n"}) {
    const Config config = good_file(variant);
    EXPECT_EQ(text("{} {} {}", config.box.name, config.moves.max_moves, config.box.region), "one 3 ie");
  }
  EXPECT_THAT(bad_file(std::string("\xFF\xFE"
                                   "b\0o\0x\0",
                                   8)),
              ElementsAre(HasSubstr("save the file as UTF-8")));
}

TEST_F(ConfigTest, AMapsOwnKeysWinOverMergedOnesAndAnEarlierMergeOverALater) {
  const App app = good(
                      "x-first: &first {command: &run [shop], user: first, port: 1}\n"
                      "x-second: &second {user: second, stop_timeout: 2s}\n"
                      "apps:\n  shop: {port: 3, <<: [*first, *second], version: *run}\n")
                      .apps.at("shop");
  EXPECT_EQ(app.ports.first, 3);
  EXPECT_EQ(app.user, "first");
  EXPECT_EQ(app.stop_timeout, 2s);
  EXPECT_THAT(app.version, ElementsAre("shop"));
}

TEST_F(ConfigTest, BrokenYamlIsRefusedWithItsLine) {
  expect_problems({{"region: [ie", "bad YAML"},
                   {"region: a: b", "bad YAML"},
                   {"x-a: [*.log]", "needs quotes"},
                   {"x-a: [localhost:{port}]", "needs quotes"},
                   {"region:\u00A0ie\nlog_level: info", "no-break space"},
                   {"\tregion: ie", "with a tab"},
                   {"region: \"ie\nlog_level: debug\n", "never closed"},
                   {"x-loop: &loop [*loop]", "inside its own anchor"},
                   {"region: !env REGION", "the tag '!env'"},
                   {"moves: {<<: 3}", "takes a map"},
                   {"[a]: b", "a key must be a name"}});
  EXPECT_THAT(bad("---\nregion: ie\n"), ElementsAre(StartsWith("6: a second YAML document")));
  EXPECT_THAT(bad_file(","), ::testing::Contains(HasSubstr("a second YAML document")));
}

TEST_F(ConfigTest, SizeDepthAndAliasExpansionAreBounded) {
  EXPECT_THAT(bad(std::string(size_t{1} << 20U, '#')), ElementsAre(HasSubstr("larger than")));
  EXPECT_THAT(bad("x-deep: " + std::string(5000, '[') + std::string(5000, ']')),
              ElementsAre(HasSubstr("deep")));
  std::string doubling = "x-0: &a0 [a]\n";
  std::string nesting = doubling;
  for (int i = 1; i < 40; ++i) {
    doubling += text("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    nesting += text("x-{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(bad(doubling), ElementsAre(HasSubstr("too many values")));
  EXPECT_THAT(bad(nesting), ElementsAre(HasSubstr("deep")));
}

TEST_F(ConfigTest, PathsAreRelativeToTheFileAndComeOutNormal) {
  const Config config = good(
      "console: {tls: {certificate_file: ./tls//cert.pem, key_file: /etc/../tls.key}}\n"
      "apps: {a: {command: [./serve], dir: '../apps/{host}/'}}\n"
      "plugins: {p: {library: own/p.so, config: {secret: {file: token}}}, q: {library: q.so}}\n"
      "hooks: {before_cut: {exec: [bin/flush, ./a]}, before_start: {exec: [sync]}}\n");
  EXPECT_EQ(config.box.data_dir.native(), beside("data"));
  EXPECT_EQ(config.box.key_file.native(), beside("keys/key.txt"));
  EXPECT_EQ(config.console.certificate_file.native(), beside("tls/cert.pem"));
  EXPECT_EQ(config.console.private_key_file.native(), "/tls.key");
  EXPECT_EQ(config.apps.at("a").dir, (scratch / "apps/{host}").native());
  EXPECT_THAT(config.apps.at("a").command, ElementsAre("./serve"));
  EXPECT_EQ(config.plugins.at("p").library.native(), beside("own/p.so"));
  EXPECT_EQ(config.plugins.at("p").config["secret"]["file"].as_string(), beside("token"));
  EXPECT_EQ(config.plugins.at("q").library.native(), beside("q.so"));
  EXPECT_THAT(config.hooks.at("before_cut").command, ElementsAre(beside("bin/flush"), "./a"));
  EXPECT_THAT(config.hooks.at("before_start").command, ElementsAre("sync"));
  EXPECT_EQ(load_config(relative(file), installation).value().box.data_dir, config.box.data_dir);
}

TEST_F(ConfigTest, ADirectoryStoreHasOneSpellingAndOtherSchemesPassThrough) {
  for (const char* url : {"/srv/r/", "file:///srv//r/", "file:/srv/r", "file://localhost/srv/r"}) {
    EXPECT_EQ(good_file(with_store(url)).box.store, "file:///srv/r") << url;
  }
  for (const char* url : {"r", "./r", "file:r", "file://./r"}) {
    EXPECT_EQ(good_file(with_store(url)).box.store, "file://" + beside("r")) << url;
  }
  EXPECT_EQ(good_file(with_store("s3://b/p/?region=x")).box.store, "s3://b/p/?region=x");
  for (const char* url : {"file://srv/r", "file://", "s3:bucket", "off", "''"}) {
    EXPECT_THAT(bad_file(with_store(url)), ElementsAre(StartsWith("4: store: "))) << url;
  }
}

TEST_F(ConfigTest, TheDataStoreIsEmptyWhenItIsTheStoreAndMayBeOff) {
  EXPECT_EQ(good("data_store: file:./store/").box.data_store, "");
  EXPECT_EQ(good("data_store: bulk").box.data_store, "file://" + beside("bulk"));
  EXPECT_FALSE(good("data_store: off").has_data_store);
}

TEST_F(ConfigTest, MovesAndConsoleAreRead) {
  const Config config = good(
      "log_level: debug\nconsole: {listen: '[::1]:0', request_timeout: 2s}\n"
      "moves: {modes: [offline], max_moves: 4, heartbeat: 1s, silent_after: 1m, reserve: 1.5 GiB}");
  EXPECT_EQ(config.log_level, Level::debug);
  EXPECT_EQ(text("{} {}", config.console.address, config.console.port), "::1 0");
  EXPECT_EQ(config.console.request_timeout, 2s);
  EXPECT_THAT(config.moves.modes, ElementsAre(Mode::offline));
  EXPECT_EQ(config.moves.max_moves, 4);
  EXPECT_EQ(config.moves.heartbeat, 1s);
  EXPECT_EQ(config.box.silent_after, 1min);
  EXPECT_EQ(config.box.reserve_bytes, int64_t{3} << 29U);
}

TEST_F(ConfigTest, ABadValueSaysWhatIsExpected) {
  expect_problems({{"region: a/b", "not a valid region"},
                   {"region:", "found no value"},
                   {R"(region: "a\0b")", "NUL"},
                   {"allow_unsafe_stubs: maybe", "neither true nor false"},
                   {"moves: 3", "expected a map"},
                   {"moves: {zzz: 3}", "of modes, max_moves"},
                   {"moves: {modes: offline}", "expected a list"},
                   {"moves: {modes: [ofline]}", "did you mean 'offline'?"},
                   {"moves: {max_moves: 0}", "from 1 to"},
                   {"moves: {max_moves: 99999999999999999999}", "from 1 to"},
                   {"moves: {heartbeat: 20}", "not a duration"},
                   {"moves: {heartbeat: 0s}", "at least 1ms"},
                   {"moves: {heartbeat: 1m}", "at least 3 times"},
                   {"moves: {silent_after: 30s}", "at least 3 times"},
                   {"moves: {reserve: 64M}", "not a size"},
                   {"moves: {reserve: -1}", "not a size"},
                   {"moves: {reserve: 99999999TiB}", "not a size"},
                   {"console: {listen: 7070}", "not HOST:PORT"},
                   {"console: {listen: ':7070'}", "not HOST:PORT"},
                   {"console: {listen: '::1:7070'}", "not HOST:PORT"},
                   {"console: {listen: 'localhost:65536'}", "not HOST:PORT"},
                   {"console: {tls: {key_file: k}}", "console.tls.certificate_file: this key is missing"},
                   {"console: {tls: {key_file: ~/k, certificate_file: c}}", "'~' is not expanded"}});
}

TEST_F(ConfigTest, EveryFieldOfAnAppIsRead) {
  const Config config = good(R"(apps:
  shop:
    command: [shop, "{port}"]
    port: 20000-20999
    env: {PORT: "{port}"}
    box_env: {CACHE: ""}
    health: {http: /healthz, timeout: 5s, soak: 1s, interval: 2s, grace: 3s, restart: true}
    user: www
    dir: /srv/shop
    version: [shop, -V]
    exclude: ["*.log"]
    databases: []
    max_entries: 1_000
    max_bytes: 2MB
    outside: [/usr/share/*.db]
    integrity: full
    regions: [ie]
    movable: false
    stop_timeout: 1m
    runtime: land
    opens_lazily: [cache.db]
)");
  EXPECT_EQ(to_json(encode(config.apps.at("shop"))),
            R"({"name":"shop","command":["shop","{port}"],"ports":{"first":20000,"last":20999},)"
            R"("env":{"PORT":"{port}"},"box_env":{"CACHE":""},)"
            R"("health":{"http":"/healthz","command":[],"timeout":5000,"soak":1000,"interval":2000,)"
            R"("grace":3000,"restart":true},"user":"www",)"
            R"("dir":"/srv/shop","version":["shop","-V"],)"
            R"("selection":{"exclude":["*.log"],"databases":[],"max_entries":1000,"max_bytes":2000000},)"
            R"("outside":["/usr/share/*.db"],"integrity":"full","regions":["ie"],"movable":false,)"
            R"("stop_timeout":60000,"runtime":"land","items":[],"builds":null,"opens_lazily":["cache.db"],)"
            R"("block_on_damage":false,"user_per_instance":false,)"
            R"("limits":null,"replication":null,"sleep":null})");
}

TEST_F(ConfigTest, TheRulesForSleepAreRead) {
  const Config config = good(R"(max_wakes: 3
apps:
  a:
    command: [x]
    port: 8000
    sleep: {after: 5m, evict_after: 30d, ignore_paths: [/up], ignore_user_agents: [Pingdom]}
)");
  EXPECT_EQ(config.max_wakes, 3);
  EXPECT_EQ(
      to_json(encode(config.apps.at("a").sleep)),
      R"({"after":300000,"evict_after":2592000000,"ignore_paths":["/up"],"ignore_user_agents":["Pingdom"]})");
}

TEST_F(ConfigTest, LimitsAndUsersOfInstancesAreReadOrRefused) {
  const Config config = good(R"(apps:
  a: {command: [x], user: per-instance, limits: {memory: 2MiB, cpu: 1.15, processes: 9}}
  b: {command: [x], limits: {cpu: 50%}}
)");
  EXPECT_TRUE(config.apps.at("a").user_per_instance);
  EXPECT_EQ(to_json(encode(config.apps.at("a").limits)),
            R"({"memory":2097152,"cpu_percent":115,"processes":9})");
  EXPECT_EQ(config.apps.at("b").limits->cpu_percent, 50);
  expect_problems({{"apps: {a: {command: [x], limits: {memory: 512}}}", "give a unit"},
                   {"apps: {a: {command: [x], limits: {cpu: fast}}}", "is not a number of cores"},
                   {"apps: {a: {command: [x], limits: {cpu: nan}}}", "is not a number of cores"},
                   {"apps: {a: {command: [x], limits: {cpu: 0}}}", "is not a number of cores"},
                   {"apps: {a: {command: [x], limits: {processes: 0}}}", "limits.processes"},
                   {"apps: {a: {command: [x], limits: {memroy: 1GiB}}}", "did you mean 'memory'"},
                   {"apps: {a: {command: [x], user: 'per-instance:www'}}", "takes no group"},
                   {"apps: {a: {runtime: land, user: per-instance}}", "give each unit its User="},
                   {"apps: {a: {runtime: land, limits: {cpu: 1}}}", "MemoryMax="}});
}

TEST_F(ConfigTest, AnAppThatCouldNotWorkIsRefused) {
  expect_problems({{"a b: {command: [x]}", "not a valid app name"},
                   {"a: {command: x --flag}", "no shell splits it"},
                   {"a: {command: []}", "names no program"},
                   {"a: {command: [x, 'l:{port}']}", "the app has no port"}},
                  "apps: {", "}");
  expect_problems({{"port: 0", "not a port"},
                   {"port: 65536", "not a port"},
                   {"port: 90-80", "not a port"},
                   {"port: 1-2-3", "not a port"},
                   {"port: [80]", "found a list"},
                   {"port: 80, env: {PORT: {port}}", "a placeholder needs quotes"},
                   {"env: {PORT: '{port}'}", "env.PORT: it uses {port}"},
                   {"env: {1A: b}", "not a variable name"},
                   {"health: {command: [c, '{port}']}", "the app has no port"},
                   {"health: {http: /}", "no port to ask"},
                   {"port: 80, health: {http: healthz}", "a path such as /healthz"},
                   {"port: 80, health: {http: /, command: [c]}", "keep one"},
                   {"runtime: lnad", "did you mean 'land'?"}},
                  "apps: {a: {command: [x], ", "}}");
}

TEST_F(ConfigTest, AnAppsDirectoryKeepsClearOfRehomesOwnFiles) {
  must(make_directories(beside("data")));
  std::filesystem::create_directory_symlink(beside("data"), beside("link"));
  expect_problems({{"/", "contains data_dir"},
                   {"..", "contains data_dir"},
                   {"data", "contains data_dir"},
                   {"'data/{host}'", "is inside data_dir"},
                   {"link/a", "is inside data_dir"},
                   {"keys", "contains key_file"},
                   {"store/", "contains the store"},
                   {"'/srv/{port}'", "only {host}"}},
                  "apps: {a: {command: [x], dir: ", "}}");
  EXPECT_EQ(good("apps: {a: {command: [x], dir: data2}}").apps.at("a").dir, beside("data2"));
}

TEST_F(ConfigTest, AProblemNeverQuotesWhatMayBeASecret) {
  EXPECT_THAT(
      bad("apps: {a: {command: [x], env: {A: [hunter2]}, box_env: B=hunter2}}\ndata_store: s3:u:hunter2@b"),
      AllOf(::testing::SizeIs(3), ::testing::Each(Not(HasSubstr("hunter2")))));
}

TEST_F(ConfigTest, APluginsConfigBecomesAValue) {
  const Config config = good(
      "plugins: {p: {library: absent, isolation: none, config: "
      "{n: -3, r: 1.5, t: true, q: '3', w: no, z: 0755, hex: 12e3, none: ~, l: [{env: E}]}}}");
  EXPECT_EQ(config.plugins.at("p").library, installation.plugin_dir / "absent.so");
  EXPECT_EQ(
      to_json(config.plugins.at("p").config),
      R"({"n":-3,"r":1.5,"t":true,"q":"3","w":"no","z":"0755","hex":"12e3","none":null,"l":[{"env":"E"}]})");
}

TEST_F(ConfigTest, ABoxsPluginEntryReplacesTheDefaultOneWhole) {
  EXPECT_TRUE(good("").plugins.at("dir").config["sync"].as_bool());
  const PluginEntry replaced = good("plugins: {dir: {library: /opt/dir.so}}").plugins.at("dir");
  EXPECT_EQ(replaced.library, "/opt/dir.so");
  EXPECT_TRUE(replaced.config.is_null());
  EXPECT_EQ(replaced.origin.str(), file.native() + ":5");
}

TEST_F(ConfigTest, ABundledPluginNeedsNoEntry) {
  for (const char* use : {"hooks: {page: [bundled-pager]}", "apps: {a: {runtime: bundled-pager}}"}) {
    EXPECT_EQ(good(use).plugins.at("bundled-pager").library, installation.plugin_dir / "bundled-pager.so");
  }
  EXPECT_FALSE(good("").plugins.contains("bundled-pager"));
}

TEST_F(ConfigTest, AMalformedProtectionIsRefusedAndNeverIgnored) {
  expect_problems({{"p: {library: p, sha256: abc}", "64 hexadecimal digits"},
                   {"p: {library: p, sha256: }", "expected text"},
                   {"p: {library: p, isolation: proces}", "unknown value"},
                   {"p: {}", "library: this key is missing"},
                   {"core: {library: p}", "choose another"}},
                  "plugins: {", "}");
}

TEST_F(ConfigTest, WithinAFileTheNarrowerEntryWinsWhateverTheOrder) {
  for (const char* hooks :
       {"hooks: {registry: dir, registry.row: land}", "hooks: {registry.row: land, registry: dir}"}) {
    const Config config = good(hooks);
    EXPECT_THAT(config.hooks.at("registry.row").plugins, ElementsAre("land"));
    EXPECT_FALSE(config.hooks.at("registry.row").by_group);
    EXPECT_THAT(config.hooks.at("registry.hold").plugins, ElementsAre("dir"));
    EXPECT_TRUE(config.hooks.at("registry.hold").by_group);
    EXPECT_FALSE(config.hooks.contains("registry"));
    EXPECT_FALSE(config.hooks.contains("page"));
  }
}

TEST_F(ConfigTest, ABoxsGroupWinsOverTheDefaultWiringsSingleHook) {
  EXPECT_EQ(good("").hooks.at("store.wait").origin.str(), installation.default_wiring.native() + ":2");
  const Binding binding = good("hooks: {store: off}").hooks.at("store.wait");
  EXPECT_EQ(binding.kind, Binding::Kind::off);
  EXPECT_EQ(binding.origin.str(), file.native() + ":5");
}

TEST_F(ConfigTest, LandingCoversTheRoleAndItsItems) {
  const Config config = good("hooks: {landing: dir, landing.timers: {stub: ok}}");
  EXPECT_THAT(config.hooks.at("landing").plugins, ElementsAre("dir"));
  EXPECT_FALSE(config.hooks.at("landing").by_group);
  EXPECT_THAT(config.hooks.at("landing.db").plugins, ElementsAre("dir"));
  EXPECT_EQ(config.hooks.at("landing.timers").kind, Binding::Kind::stub);
}

TEST_F(ConfigTest, EachFormOfABindingIsRead) {
  const Config config = good(R"(hooks:
  page: [dir, land]
  after_open: []
  route: {exec: [/bin/route, -v], timeout: 3s}
  store.get: {plugin: land, timeout: 1m}
  runtime.version: {stub: ok, result: {build: v1}}
  runtime.stop: {stub: wait}
)");
  EXPECT_THAT(config.hooks.at("page").plugins, ElementsAre("dir", "land"));
  EXPECT_EQ(config.hooks.at("after_open").kind, Binding::Kind::off);
  EXPECT_EQ(config.hooks.at("route.pause").kind, Binding::Kind::script);
  EXPECT_EQ(config.hooks.at("route.resume").timeout, 3s);
  EXPECT_THAT(config.hooks.at("store.get").plugins, ElementsAre("land"));
  EXPECT_EQ(config.hooks.at("store.get").timeout, 1min);
  EXPECT_EQ(config.hooks.at("runtime.version").stub_result["build"].as_string(), "v1");
  EXPECT_EQ(config.hooks.at("runtime.stop").stub_outcome, Outcome::wait);
  EXPECT_THAT(config.hooks.at("progress").plugins, ElementsAre(core_provider));
}

TEST_F(ConfigTest, ABindingThatItsHookCannotTakeIsRefused) {
  expect_problems({{"store: [dir, land]", "one provider, not a list"},
                   {"page: [dir, dir]", "listed twice"},
                   {"page: core", "serves only progress"},
                   {"page: ", "found no value"},
                   {"landing: {exec: [x]}", "not a leaf hook"},
                   {"page: {exec: x}", "no shell"},
                   {"page: {stub: perhaps}", "unknown value"},
                   {"page: [dir, {plugin: dir}]", "listed twice"},
                   {"page: [{plugin: dir, before: [land]}]", "names one provider"},
                   {"page: {stub: ok, code: conflict}", "has no code"},
                   {"page: {plugin: dir, times: 2}", "only a stub"},
                   {"page: {stub: wait, times: 2}", "no provider to keep"},
                   {"store.get: {stub: fail, code: not_found}", "allow_unsafe_stubs"},
                   {"store.get: {stub: ok, result: {version: v}, times: 1}", "allow_unsafe_stubs"},
                   {"store.put: {after: [{exec: [x]}]}", "cannot safely be repeated"},
                   {"runtime.post: {plugin: dir, after: [{exec: [x]}]}", "cannot safely be repeated"},
                   {"store.get: {around: [{exec: [x]}]}", "only a plugin can call the next"},
                   {"store.get: {before: [{stub: ok}]}", "a plugin or a script"},
                   {"store.get: {before: {exec: [x]}}", "expected a list"},
                   {"store.put: {before: [dir]}", "cannot extend store.put"},
                   {"page: {stub: ok, exec: [x]}", "exactly one"},
                   {"page: {timeout: 1s}", "exactly one"},
                   {"page: {stub: ok, timeout: 1s}", "answers at once"},
                   {"page: {plugin: dir, result: 1}", "only a stub"},
                   {"page: {exec: [x], timout: 1s}", "did you mean 'timeout'?"},
                   {"runtime.version: {stub: ok, result: 3}", "not an answer that runtime.version may give"}},
                  "hooks: {", "}");
}

TEST_F(ConfigTest, NoSafetyHookIsStubbedToSucceedWithoutLeave) {
  for (const CataloguedHook& hook : catalogue()) {
    if (!hook.is(trait::safety)) continue;
    EXPECT_THAT(bad(text("hooks: {{{}: {{stub: ok}}}}", hook.name)),
                ElementsAre(HasSubstr("allow_unsafe_stubs")));
    EXPECT_EQ(good(text("hooks: {{{}: {{stub: fail}}}}", hook.name)).hooks.at(hook.name).stub_outcome,
              Outcome::fail);
  }
  expect_problems({{"hooks: {registry: {stub: ok}}", "allow_unsafe_stubs"}});
  EXPECT_EQ(
      good("hooks: {runtime.fence: {stub: ok}}\nallow_unsafe_stubs: true").hooks.at("runtime.fence").kind,
      Binding::Kind::stub);
}

TEST(ExampleConfigs, EachLoadsOverTheRealDefaultWiring) {
  const Path examples = Path(REHOME_SOURCE_DIR) / "config/examples";
  const std::vector<std::string> names = must(list_directory(examples));
  ASSERT_FALSE(names.empty());
  for (const std::string& name : names) {
    if (!name.ends_with(".yaml")) continue;
    const tl::expected<Config, Problems> config = load_config(examples / name, built_installation());
    ASSERT_TRUE(config) << join(config.error(), "\n");
    EXPECT_FALSE(config->apps.empty()) << name;
  }
}

}  // namespace
}  // namespace rehome::testing
