// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <filesystem>
#include <fstream>
#include <string>

#include "rehome/kit.h"

namespace {

bool is_paused() { return std::filesystem::exists("test-routes/shop.example.com.paused"); }

void call_twice(rehome_kit* kit, const char* hook) {
  for (int i = 0; i < 2; ++i) REHOME_CHECK(rehome_kit_call(kit, hook, REHOME_KIT_MOMENT) == REHOME_OK);
}

void a_resume_needs_no_pause(rehome_kit* kit) {
  call_twice(kit, "route.resume");
  REHOME_CHECK(!is_paused());
}

void requests_are_held_until_the_resume_and_then_go_to_this_box(rehome_kit* kit) {
  call_twice(kit, "route.pause");
  call_twice(kit, "route.point");
  REHOME_CHECK(is_paused());
  call_twice(kit, "route.resume");
  std::string route;
  std::ifstream("test-routes/shop.example.com.route") >> route;
  REHOME_CHECK(!is_paused() && route == "192.0.2.7:8080");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  std::filesystem::remove_all("test-routes");
  rehome_kit* kit = rehome_kit_open(argv[1], R"({"dir": "test-routes", "address": "192.0.2.7"})");
  a_resume_needs_no_pause(kit);
  requests_are_held_until_the_resume_and_then_go_to_this_box(kit);
  rehome_kit_free(kit);
}
