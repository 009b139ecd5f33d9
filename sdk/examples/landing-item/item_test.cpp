// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <filesystem>

#include "rehome/kit.h"

namespace {

constexpr const char* item = R"({"item": "file", "data": "a\u0000b", "moment": )" REHOME_KIT_MOMENT "}";

void sealing_changes_nothing(rehome_kit* kit) {
  REHOME_CHECK(rehome_kit_call(kit, "item.seal", item) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"({"data":""})");
  REHOME_CHECK(!std::filesystem::exists("test-items"));
}

void what_has_landed_is_what_is_sealed(rehome_kit* kit) {
  for (int i = 0; i < 2; ++i) REHOME_CHECK(rehome_kit_call(kit, "item.land", item) == REHOME_OK);
  REHOME_CHECK(rehome_kit_call(kit, "item.seal", item) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"({"data":"a\u0000b"})");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  std::filesystem::remove_all("test-items");
  rehome_kit* kit = rehome_kit_open(argv[1], R"({"dir": "test-items"})");
  sealing_changes_nothing(kit);
  what_has_landed_is_what_is_sealed(kit);
  rehome_kit_free(kit);
}
