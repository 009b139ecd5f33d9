// Gives one machine an SSH key of its own that can use the store on another, and nothing else there.
#pragma once

#include "core/tools/machines/machine.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct StoreAccess {
  const Machine& client;
  BoxName client_box;
  const Machine& server;
  Path server_program;  // rehome's path there.
  Path directory;       // The store's.
  // Options of authorized_keys that allow the key more, such as one forwarded port.
  std::string permissions;
};

// Makes the key on the client, where its private half stays, and authorises it on the server.
Status plan_store_access(const StoreAccess& access, Changes& changes);
// Has the client trust the server's host keys under the name in `login`. They are read from the server
// itself, over the connection that the operator's own ssh has verified.
Status plan_known_host(const StoreAccess& access, const SshLogin& login, Changes& changes);
// Removes the key of that box from the server's authorized_keys.
Status revoke_store_access(const Machine& server, const std::string& account, const BoxName& client_box);

// Returns the start of an ssh command that uses the key. `has_own_hosts` is for a client with
// plan_known_host().
std::vector<std::string> ssh_with_own_key(bool has_own_hosts);
// Returns the entry under `plugins:` that makes store-ssh use that command.
std::string store_ssh_entry(bool has_own_hosts);

}  // namespace rehome
