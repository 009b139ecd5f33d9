/* Tests the plugin whose path is the argument against the fake host of rehome/kit.h. */
#include <stdio.h>
#include <string.h>

#include "rehome/kit.h"

static rehome_kit* started(const rehome_plugin* plugin, const char* config) {
  rehome_kit* kit = rehome_kit_new(plugin);
  REHOME_CHECK(rehome_kit_start(kit, config) == REHOME_OK);
  return kit;
}

static void a_page_becomes_a_line_of_the_file(const rehome_plugin* plugin) {
  remove("test-pages.txt");
  rehome_kit* kit = started(plugin, "{\"path\": \"test-pages.txt\"}");
  REHOME_CHECK(rehome_kit_call(kit, "page", REHOME_KIT_PAGE) == REHOME_OK);
  rehome_kit_free(kit);

  char line[100];
  FILE* file = fopen("test-pages.txt", "r");
  REHOME_CHECK(file != NULL && fgets(line, sizeof line, file) != NULL);
  REHOME_CHECK(strcmp(line, "incident: shop.example.com: the move is stuck\n") == 0);
  fclose(file);
}

static void without_a_path_a_page_goes_to_the_log(const rehome_plugin* plugin) {
  rehome_kit* kit = started(plugin, "{}");
  REHOME_CHECK(rehome_kit_call(kit, "page", REHOME_KIT_PAGE) == REHOME_OK);
  REHOME_CHECK(strcmp(rehome_kit_last(kit).log, "warning: shop.example.com: the move is stuck\n") == 0);
  rehome_kit_free(kit);
}

static void a_page_that_cannot_be_written_waits(const rehome_plugin* plugin) {
  rehome_kit* kit = started(plugin, "{\"path\": \"no/such/folder\"}");
  REHOME_CHECK(rehome_kit_call(kit, "page", REHOME_KIT_PAGE) == REHOME_WAIT);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_UNAVAILABLE);
  rehome_kit_free(kit);
}

static void a_cancelled_call_says_so(const rehome_plugin* plugin) {
  rehome_kit* kit = started(plugin, "{}");
  rehome_kit_set_time_left(kit, 0);
  REHOME_CHECK(rehome_kit_call(kit, "page", REHOME_KIT_PAGE) == REHOME_WAIT);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_CANCELLED);
  rehome_kit_free(kit);
}

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  const rehome_plugin* plugin = rehome_kit_load(argv[1]);
  a_page_becomes_a_line_of_the_file(plugin);
  without_a_path_a_page_goes_to_the_log(plugin);
  a_page_that_cannot_be_written_waits(plugin);
  a_cancelled_call_says_so(plugin);
  return 0;
}
