// Puts this version of rehome on a machine, and starts an agent there.
#pragma once

#include "core/tools/machines/machine.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// Where the commands that set up a machine put things.
namespace layout {
inline const Path config_folder = "/etc/rehome";
inline const Path config = config_folder / "rehome.yaml";
inline const Path key = config_folder / "key.txt";
inline const Path data_dir = "/var/lib/rehome";
inline const Path prefix = "/opt/rehome";
inline const Path program = prefix / "bin/rehome";
inline const Path link = "/usr/local/bin/rehome";
inline const Path units = "/etc/systemd/system";
}  // namespace layout

// Returns the path of the program that runs.
Path own_program();
// Returns the machine's host name as a box's name.
Result<BoxName> box_name_of(const Machine& machine);

// Adds a blocker for each way in which this build could not run on the machine: its architecture, its C
// library, its kernel, or the lack of systemd.
Status check_platform(const Machine& machine, Changes& changes);
// Returns the program that the machine will have. That is one of this version which it has already, or else a
// copy of this installation in layout::prefix, with the libraries that the machine lacks.
Result<Path> plan_installation(const Machine& machine, Changes& changes);
// Has the agent run, now and at each boot. With `restarts`, one that runs already is restarted.
Status plan_agent(const Machine& machine, const Path& program, bool restarts, Changes& changes);

// Returns the lines that every box's config begins with.
std::string config_head(const BoxName& box, const Region& region, const std::string& store);
// Quotes a string for YAML.
std::string yaml_word(const std::string& word);

}  // namespace rehome
