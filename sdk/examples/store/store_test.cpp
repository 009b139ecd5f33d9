// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "rehome/kit.h"

namespace {

std::filesystem::path root() { return std::filesystem::absolute("test-store"); }

// `fields` are the members of the arguments, apart from the store's URL.
rehome_outcome call(rehome_kit* kit, const char* hook, const std::string& fields) {
  const std::string args = R"({"store": "my-store://)" + root().string() + R"(", )" + fields + "}";
  return rehome_kit_call(kit, hook, args.c_str());
}

rehome_outcome put(rehome_kit* kit, const std::string& key, const std::string& bytes,
                   const std::string& condition = "always", const std::string& version = "") {
  rehome_kit_set_input(kit, bytes.data(), bytes.size());
  return call(
      kit, "store.put",
      R"("key": ")" + key + R"(", "condition": ")" + condition + R"(", "version": ")" + version + '"');
}

// Returns the V of the last result, which is {"version":"V"}.
std::string last_version(const rehome_kit* kit) {
  const std::string result = rehome_kit_last(kit).result;
  const size_t first = result.find(':') + 2;
  return result.substr(first, result.rfind('"') - first);
}

void a_store_that_is_not_there_does_not_look_empty(rehome_kit* kit) {
  REHOME_CHECK(call(kit, "store.get", R"("key": "a")") == REHOME_WAIT);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_UNAVAILABLE);
  REHOME_CHECK(call(kit, "store.prepare", R"("key": "")") == REHOME_OK);
  REHOME_CHECK(call(kit, "store.get", R"("key": "a")") == REHOME_FAIL);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_NOT_FOUND);
}

void a_write_whose_condition_does_not_hold_is_a_conflict(rehome_kit* kit) {
  REHOME_CHECK(put(kit, "a", "first", "if_absent") == REHOME_OK);
  const std::string first = last_version(kit);
  REHOME_CHECK(put(kit, "a", "lost", "if_absent") == REHOME_FAIL);
  REHOME_CHECK(put(kit, "a", "second", "if_match", first) == REHOME_OK);
  REHOME_CHECK(put(kit, "a", "lost", "if_match", first) == REHOME_FAIL);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_CONFLICT);
  REHOME_CHECK(call(kit, "store.get", R"("key": "a")") == REHOME_OK);
  REHOME_CHECK(std::string(rehome_kit_last(kit).output) == "second");
}

void a_listing_has_every_depth_in_order(rehome_kit* kit) {
  for (const char* key : {"list/b", "list/a/deep", "list/gone"})
    REHOME_CHECK(put(kit, key, "x") == REHOME_OK);
  REHOME_CHECK(call(kit, "store.remove", R"("key": "list/gone")") == REHOME_OK);
  REHOME_CHECK(call(kit, "store.list", R"("prefix": "list/")") == REHOME_OK);
  const std::string listing = rehome_kit_last(kit).result;
  REHOME_CHECK_CONTAINS(listing.c_str(), R"({"objects":[{"key":"list/a/deep","size":1,)");
  REHOME_CHECK_CONTAINS(listing.c_str(), R"({"key":"list/b",)");
  REHOME_CHECK(listing.find("gone") == std::string::npos);
}

void join_child() {
  int status = -1;
  REHOME_CHECK(wait(&status) > 0 && status == 0);
}

void a_wait_ends_when_another_process_writes(rehome_kit* kit) {
  if (fork() == 0) _exit(put(kit, "news", "bytes"));
  REHOME_CHECK(call(kit, "store.wait", R"("key": "news", "timeout": 60000)") == REHOME_OK);
  REHOME_CHECK(!last_version(kit).empty());
  join_child();
}

void add_one(rehome_kit* kit) {
  while (true) {
    REHOME_CHECK(call(kit, "store.get", R"("key": "counter")") == REHOME_OK);
    const std::string more = std::to_string(std::stoi(rehome_kit_last(kit).output) + 1);
    if (put(kit, "counter", more, "if_match", last_version(kit)) == REHOME_OK) return;
    REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_CONFLICT);
  }
}

void competing_processes_lose_no_write(rehome_kit* kit) {
  REHOME_CHECK(put(kit, "counter", "0") == REHOME_OK);
  for (int process = 0; process < 8; ++process) {
    if (fork() != 0) continue;
    for (int turn = 0; turn < 10; ++turn) add_one(kit);
    _exit(0);
  }
  for (int process = 0; process < 8; ++process) join_child();
  REHOME_CHECK(call(kit, "store.get", R"("key": "counter")") == REHOME_OK);
  REHOME_CHECK(std::string(rehome_kit_last(kit).output) == "80");
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  std::filesystem::remove_all(root());
  rehome_kit* kit = rehome_kit_open(argv[1], "{}");
  a_store_that_is_not_there_does_not_look_empty(kit);
  a_write_whose_condition_does_not_hold_is_a_conflict(kit);
  a_listing_has_every_depth_in_order(kit);
  a_wait_ends_when_another_process_writes(kit);
  competing_processes_lose_no_write(kit);
  rehome_kit_free(kit);
}
