// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include "rehome/kit.h"

namespace {

void a_call_is_passed_on_and_logged(rehome_kit* kit) {
  rehome_kit_answer(kit, "store.put", REHOME_OK, REHOME_CODE_OTHER, R"({"version": "7"})");
  REHOME_CHECK(rehome_kit_call(kit, "store.put", R"({"key": "a"})") == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).requests, R"(store.put {"key":"a"})");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"({"version":"7"})");
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).log, "saw store.put answer ok in ");
}

void a_failure_stays_one(rehome_kit* kit) {
  rehome_kit_answer(kit, "store.put", REHOME_FAIL, REHOME_CODE_CONFLICT, R"({"reason": "it has changed"})");
  REHOME_CHECK(rehome_kit_call(kit, "store.put", R"({"key": "a"})") == REHOME_FAIL);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).log, "saw store.put answer fail in ");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  rehome_kit* kit = rehome_kit_open(argv[1], R"({"slow_ms": 0})");
  a_call_is_passed_on_and_logged(kit);
  a_failure_stays_one(kit);
  rehome_kit_free(kit);
}
