// A machine that a command sets up, either this one or another over SSH, and the changes that are planned for
// it.
#pragma once

#include <functional>

#include "sdk/internal/os/process.h"
#include "sdk/internal/store/ssh_address.h"

namespace rehome {

// Scripts run there under `sh -e`, as root. Not thread-safe.
class Machine {
 public:
  // This machine.
  Machine() = default;
  // Logs in with the user's own ssh, which may ask on the terminal about the host key or a password. Later
  // scripts share that connection. A user other than root needs sudo without a password.
  static Result<std::unique_ptr<Machine>> connect(const SshLogin& login);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  // For messages.
  std::string name() const { return login_ ? login_->host : "this machine"; }
  // The account that was logged in to, whose authorized_keys apply.
  const std::string& account() const { return account_; }
  // The address from which that login came, as the machine saw it.
  const std::string& caller_address() const { return caller_address_; }

  // Runs the script with `arguments` as $1 and so on. Any exit status is a result, unless the connection has
  // failed.
  Result<Finished> try_run(const std::string& script, const std::vector<std::string>& arguments = {},
                           std::string input = "") const;
  // Returns the script's output, and fails with what it has printed unless it exits with 0.
  Result<std::string> run(const std::string& script, const std::vector<std::string>& arguments = {},
                          std::string input = "") const;
  // Returns whether the script exits with 0.
  Result<bool> test(const std::string& script, const std::vector<std::string>& arguments = {}) const;

  // Returns whether the folder exists and is not empty.
  Result<bool> has_files_in(const Path& folder) const;
  // Returns nothing if the file is absent.
  Result<std::optional<std::string>> read(const Path& file) const;
  // Replaces the file atomically and durably, and creates its folders.
  Status write(const Path& file, std::string content, mode_t mode) const;

 private:
  std::vector<std::string> ssh_command(const std::vector<std::string>& options) const;

  std::optional<SshLogin> login_;
  Path control_folder_;  // Holds the socket of the shared connection.
  std::string account_ = "root";
  std::string caller_address_;
};

// What a command is going to do. Each part of a plan looks at a machine, and adds only what is missing there.
// So a command that was interrupted, or has nothing left to do, can be given again.
class Changes {
 public:
  // `description` begins with a verb. The machine must outlive this object.
  void add(const Machine& machine, std::string description, std::function<Status()> apply);
  // Adds a change that writes the file unless it has that content. Returns whether it did.
  Result<bool> add_file(const Machine& machine, const Path& file, const std::string& content, mode_t mode,
                        std::string_view purpose);
  // Adds a change that runs a script. An empty description leaves it out of the list, for a step that belongs
  // to others.
  void add_script(const Machine& machine, std::string description, std::string script,
                  std::vector<std::string> arguments = {});

  bool empty() const { return changes_.empty(); }
  // Returns a line for each, with its machine's name.
  std::vector<std::string> list() const;
  // Applies them in order, and stops at the first that fails.
  Status apply(const std::function<void(const std::string&)>& say) const;

  std::vector<std::string> notes;     // What the operator should know before agreeing.
  std::vector<std::string> blockers;  // What must be mended first. With any, nothing is applied.

 private:
  struct Change {
    std::string machine;
    std::string description;
    std::function<Status()> apply;
  };
  std::vector<Change> changes_;
};

}  // namespace rehome
