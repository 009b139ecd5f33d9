// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>

#include "rehome/kit.h"

namespace {

using Kit = std::unique_ptr<rehome_kit, decltype(&rehome_kit_free)>;

Kit started(const rehome_plugin* plugin, const char* config) {
  Kit kit(rehome_kit_new(plugin), rehome_kit_free);
  REHOME_CHECK(rehome_kit_start(kit.get(), config) == REHOME_OK);
  return kit;
}

rehome_outcome page(const Kit& kit) { return rehome_kit_call(kit.get(), "page", REHOME_KIT_PAGE); }

void a_page_becomes_a_line_of_the_file(const rehome_plugin* plugin) {
  std::remove("test-pages.txt");
  REHOME_CHECK(page(started(plugin, R"({"path": "test-pages.txt"})")) == REHOME_OK);
  std::ifstream file("test-pages.txt");
  std::string line;
  std::getline(file, line);
  REHOME_CHECK(line == "incident: shop.example.com: the move is stuck");
}

void without_a_path_a_page_goes_to_the_log(const rehome_plugin* plugin) {
  const Kit kit = started(plugin, "{}");
  REHOME_CHECK(page(kit) == REHOME_OK);
  const std::string log = rehome_kit_last(kit.get()).log;
  REHOME_CHECK(log == "warning: shop.example.com: the move is stuck\n");
}

void a_page_that_cannot_be_written_waits(const rehome_plugin* plugin) {
  const Kit kit = started(plugin, R"({"path": "no/such/folder"})");
  REHOME_CHECK(page(kit) == REHOME_WAIT);
  REHOME_CHECK(rehome_kit_last(kit.get()).code == REHOME_CODE_UNAVAILABLE);
}

void a_cancelled_call_says_so(const rehome_plugin* plugin) {
  const Kit kit = started(plugin, "{}");
  rehome_kit_set_time_left(kit.get(), 0);
  REHOME_CHECK(page(kit) == REHOME_WAIT);
  REHOME_CHECK(rehome_kit_last(kit.get()).code == REHOME_CODE_CANCELLED);
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  const rehome_plugin* plugin = rehome_kit_load(argv[1]);
  a_page_becomes_a_line_of_the_file(plugin);
  without_a_path_a_page_goes_to_the_log(plugin);
  a_page_that_cannot_be_written_waits(plugin);
  a_cancelled_call_says_so(plugin);
}
