// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include "rehome/kit.h"

namespace {

constexpr const char* request = R"({"from_a_later_rehome": 1, "instance": )" REHOME_KIT_INSTANCE "}";

void the_app_is_started_through_the_launcher(rehome_kit* kit) {
  rehome_kit_answer(kit, "runtime.start", REHOME_OK, REHOME_CODE_OTHER, R"({"running": true})");
  REHOME_CHECK(rehome_kit_call(kit, "runtime.start", request) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).requests, R"("command":["/no/launcher","-x","./shop"])");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).requests, R"("from_a_later_rehome":1)");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"("running":true)");
}

void a_fenced_app_stays_stopped(rehome_kit* kit) {
  rehome_kit_answer(kit, "runtime.start", REHOME_FAIL, REHOME_CODE_FORBIDDEN, R"({"reason": "fenced"})");
  REHOME_CHECK(rehome_kit_call(kit, "runtime.start", request) == REHOME_FAIL);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_FORBIDDEN);
}

void a_missing_launcher_is_reported(rehome_kit* kit) {
  rehome_kit_answer(kit, "runtime.check", REHOME_OK, REHOME_CODE_OTHER, R"({"from_a_later_rehome": 2})");
  REHOME_CHECK(rehome_kit_call(kit, "runtime.check", request) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, "/no/launcher cannot be run");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"("from_a_later_rehome":2)");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  rehome_kit* kit = rehome_kit_open(argv[1], R"({"launcher": ["/no/launcher", "-x"]})");
  the_app_is_started_through_the_launcher(kit);
  a_fenced_app_stays_stopped(kit);
  a_missing_launcher_is_reported(kit);
  rehome_kit_free(kit);
}
