// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <string>

#include "rehome/kit.h"

namespace {

// Returns the plugin's answer, given that of the bundled role.
std::string pass(rehome_kit* kit, const char* bundled) {
  rehome_kit_answer(kit, "rollback", REHOME_OK, REHOME_CODE_OTHER, bundled);
  REHOME_CHECK(rehome_kit_call(kit, "rollback", REHOME_KIT_ROLE_REQUEST) == REHOME_OK);
  return rehome_kit_last(kit).result;
}

void a_recovery_adds_an_alert_and_loses_nothing(rehome_kit* kit) {
  const std::string answer =
      pass(kit, R"({"proposal": {"step": "recovered", "later": 1}, "alerts": [{"rule": "a", "later": 2}]})");
  REHOME_CHECK_CONTAINS(answer.c_str(), "its data is back on box box-1");
  REHOME_CHECK_CONTAINS(answer.c_str(), R"({"step":"recovered","later":1})");
  REHOME_CHECK_CONTAINS(answer.c_str(), R"({"rule":"a","later":2})");
}

void any_other_answer_is_left_as_it_is(rehome_kit* kit) {
  REHOME_CHECK(pass(kit, R"({"again": true})") == R"({"again":true})");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  rehome_kit* kit = rehome_kit_open(argv[1], "{}");
  a_recovery_adds_an_alert_and_loses_nothing(kit);
  any_other_answer_is_left_as_it_is(kit);
  rehome_kit_free(kit);
}
