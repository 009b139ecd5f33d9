#include "tests/kit/test_box.h"

#include <unistd.h>

#include <thread>

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::testing {

bool eventually(const std::function<bool()>& condition) {
  for (const Deadline deadline(60s); !deadline.passed(); std::this_thread::sleep_for(2ms)) {
    if (condition()) return true;
  }
  return false;
}

ScratchDir::ScratchDir() {
  std::string name =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / "rehome-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr || ::chmod(name.c_str(), 0755) != 0) {
    throw std::runtime_error("cannot make a scratch directory");
  }
  path_ = name;
}

ScratchDir::~ScratchDir() {
  if (const Status removed = remove_durably(path_); !removed) ADD_FAILURE() << removed.error().str();
}

Installation built_installation() {
  const Path build = REHOME_BUILD_DIR;
  return {build / "lib/rehome", build / "share/rehome/wiring.yaml"};
}

Path fake_plugin(std::string_view name) {
  return Path(REHOME_BUILD_DIR) / "tests/fakes" / text("{}.so", name);
}

struct TestBox::Wired {
  explicit Wired(Config config) : wiring(std::move(config)), task(wiring) {}
  Wiring wiring;
  Task task;
};

TestBox::TestBox(const std::string& yaml) : store_dir_(scratch_ / "store"), key_(Key::generate()) {
  wire("one", "home", yaml);
}

TestBox::TestBox(const TestBox& first, const std::string& yaml)
    : store_dir_(first.store_dir_), key_(first.key_) {
  wire("two", "away", yaml);
}

void TestBox::wire(std::string_view name, std::string_view region, const std::string& yaml) {
  must(write_durably(scratch_ / "key.txt", key_.file_text()));
  must(write_durably(scratch_ / "rehome.yaml",
                     text("box: {}\nregion: {}\ndata_dir: data\nkey_file: key.txt\nstore: file://{}\n{}\n",
                          name, region, store_dir_, yaml)));
  auto config = load_config(scratch_ / "rehome.yaml", built_installation());
  if (!config) throw std::runtime_error(join(config.error(), "\n"));
  wired_ = std::make_unique<Wired>(std::move(*config));
  // A test that wires the store away or does not build it has no use for one.
  static_cast<void>(context().call(hooks::store_prepare, {}));
}

TestBox::~TestBox() = default;

Context& TestBox::context() { return wired_->task; }

const Config& TestBox::config() const { return wired_->wiring.config(); }

}  // namespace rehome::testing
