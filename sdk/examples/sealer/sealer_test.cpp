// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include "rehome/kit.h"

namespace {

void a_seal_is_logged_and_proposed(rehome_kit* kit) {
  rehome_kit_answer(kit, "sealer", REHOME_OK, REHOME_CODE_OTHER, R"({"proposal": {"step": "sealed",
      "seal": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}})");
  REHOME_CHECK(rehome_kit_call(kit, "sealer", REHOME_KIT_ROLE_REQUEST) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).log, "sealed shop.example.com as 0123456789abcdef");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"("step":"sealed")");
}

void the_pass_waits_if_the_bundled_sealer_does(rehome_kit* kit) {
  rehome_kit_answer(kit, "sealer", REHOME_WAIT, REHOME_CODE_UNAVAILABLE, R"({"reason": "no store"})");
  REHOME_CHECK(rehome_kit_call(kit, "sealer", REHOME_KIT_ROLE_REQUEST) == REHOME_WAIT);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).reason, "no store");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  rehome_kit* kit = rehome_kit_open(argv[1], "{}");
  a_seal_is_logged_and_proposed(kit);
  the_pass_waits_if_the_bundled_sealer_does(kit);
  rehome_kit_free(kit);
}
