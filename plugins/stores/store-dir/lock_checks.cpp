#include "plugins/stores/store-dir/lock_checks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <thread>

#include "plugins/lib/process/processes.h"
#include "plugins/stores/store-dir/objects.h"
#include "sdk/internal/box/disk.h"

namespace rehome::store_dir {
namespace {

// These file systems' protocols have no locks, so the kernel grants each lock locally. Other FUSE file
// systems, such as GlusterFS, CephFS and JuiceFS, do share locks, and are left to the proof between two
// boxes.
constexpr auto lockless_types = std::to_array<std::string_view>(
    {"fuse.sshfs", "fuse.rclone", "fuse.s3fs", "fuse.goofys", "fuse.geesefs", "fuse.gcsfuse", "fuse.blobfuse",
     "fuse.blobfuse2", "fuse.mountpoint-s3", "fuse.curlftpfs", "fuse.gvfsd-fuse", "vboxsf"});
// Some give their name only as the mount's source, and have the plain type "fuse".
constexpr auto lockless_sources = std::to_array<std::string_view>(
    {"sshfs#", "curlftpfs#", "mountpoint-s3", "blobfuse", "s3fs", "http://", "https://"});
// The first three are options of NFS, and the last is one of SMB. With local_lock=flock, byte-range locks
// still reach the server.
constexpr auto lockless_options =
    std::to_array<std::string_view>({"nolock", "local_lock=all", "local_lock=posix", "nobrl"});

constexpr size_t longest_proof_message = 1024;
constexpr Duration longest_proof_poll = 50ms;
constexpr std::string_view unshared_locks = "locks are not shared (one box took a lock that the other held)";
constexpr std::string_view stale_reads =
    "reads are stale (one box took a lock and did not see what the other had written under it)";

// One box's part in one half of the proof. The boxes exchange messages as objects below `prefix`.
class ProofRound {
 public:
  ProofRound(const Root& root, std::string prefix, const Deadline& deadline, const Context& context)
      : root_(root), prefix_(std::move(prefix)), deadline_(deadline), context_(context) {}

  // Both return the flaw that was found, or an empty string.
  Result<std::string> as_holder() const {
    {
      const KeyLock lock = TRY(root_.lock(TRY(key("lock")), context_));
      TRY(write("replaced", "old"));
      TRY(write("held", ""));
      TRY(await("tried"));
      TRY(write("replaced", "new"));
      TRY(write("created", ""));
    }
    std::string flaw = TRY(await("verdict"));
    TRY(write("done", ""));
    return flaw;
  }

  Result<std::string> as_contender() const {
    TRY(await("held"));
    // This fills whatever caches the file system has.
    TRY(sees_changes());
    const ObjectKey contended = TRY(key("lock"));
    const bool took_held_lock = TRY(root_.try_lock(contended)).has_value();
    TRY(write("tried", ""));
    std::string flaw(unshared_locks);
    if (!took_held_lock) {
      while (!TRY(root_.try_lock(contended))) TRY(pause(1ms));
      flaw = TRY(sees_changes()) ? "" : stale_reads;
    }
    TRY(write("verdict", flaw));
    // A holder that gave up or died has unlocked too. Only its last message shows that it did neither.
    TRY(await("done"));
    return flaw;
  }

 private:
  Result<ObjectKey> key(const char* name) const { return parse_key(prefix_ + name); }

  Status write(const char* name, std::string_view bytes) const {
    TRY(put_object(root_, {"", prefix_ + name}, Streams::from(bytes), context_));
    return {};
  }

  Result<std::optional<std::string>> read(const char* name) const {
    std::string bytes;
    const std::string version =
        TRY(read_object(root_, TRY(key(name)), context_, Streams::into(bytes, longest_proof_message)));
    return version.empty() ? std::nullopt : std::optional(bytes);
  }

  // A cached name of a replaced file may give an error such as ESTALE, which is a stale read as well.
  Result<bool> sees_changes() const {
    const bool is_replaced = read("replaced").value_or(std::nullopt) == "new";
    const bool is_created = TRY(read("created")).has_value();
    const Listing listing = TRY(list_objects(root_, prefix_, context_));
    return is_replaced && is_created &&
           std::ranges::count(listing.objects, prefix_ + "created", &ListedObject::key) > 0;
  }

  Result<std::string> await(const char* name) const {
    for (Duration interval = 1ms;; interval = std::min(2 * interval, longest_proof_poll)) {
      if (std::optional<std::string> message = TRY(read(name))) return *message;
      TRY(pause(interval));
    }
  }

  Status pause(Duration interval) const {
    if (deadline_.passed())
      return waiting(Code::unavailable, "the other box has not done its part in the proof of the store");
    std::this_thread::sleep_for(interval);
    return context_.check_not_cancelled();
  }

  const Root& root_;
  std::string prefix_;
  const Deadline& deadline_;
  const Context& context_;
};

Result<StoreFindings> run_both_rounds(const Root& root, const std::string& prefix,
                                      const ProofRequest& request, const Context& context) {
  const Deadline deadline(request.timeout);
  StoreFindings findings;
  // The leader is the last to read a message, so it can remove them all.
  for (const bool leader_holds : {true, false}) {
    const ProofRound round(root, prefix + (leader_holds ? "1/" : "2/"), deadline, context);
    const std::string flaw = TRY(request.leads == leader_holds ? round.as_holder() : round.as_contender());
    if (!flaw.empty() && findings.broken_conditions.empty()) findings.broken_conditions.push_back(flaw);
  }
  return findings;
}

}  // namespace

std::optional<std::string> flaw_in_mount(std::string_view line) {
  const size_t separator = line.find(" - ");
  if (separator == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(line.substr(separator + 3), ' ');
  if (fields.size() < 3) return std::nullopt;
  const std::string_view type = fields[0];
  const auto is_source = [&](std::string_view name) { return fields[1].starts_with(name); };
  if (std::ranges::count(lockless_types, type) > 0 ||
      (type == "fuse" && std::ranges::any_of(lockless_sources, is_source)))
    return text("file system ({}) does not share locks between machines", type);
  for (const std::string_view option : split(fields[2], ',')) {
    if (std::ranges::count(lockless_options, option) > 0)
      return text("file system ({}) is mounted with {}, which keeps locks to this machine", type, option);
  }
  return std::nullopt;
}

std::optional<std::string> flaw_in_file_system(const Path& path) {
  struct statx found {};
  if (::statx(AT_FDCWD, nearest_present(path).c_str(), 0, STATX_MNT_ID, &found) != 0 ||
      (found.stx_mask & STATX_MNT_ID) == 0)
    return std::nullopt;
  const std::string table = read_proc_file("/proc/self/mountinfo").value_or(std::nullopt).value_or("");
  const std::string id = text("{} ", found.stx_mnt_id);
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with(id)) return flaw_in_mount(line);
  }
  return std::nullopt;
}

Result<StoreFindings> prove_with_other_box(const Path& path, const ProofRequest& request,
                                           const Context& context) {
  const std::string prefix = text("probes/{}/", request.meeting);
  TRY(parse_prefix(prefix));
  const Root root = TRY(Root::open(path, Root::Access::write));
  Result<StoreFindings> findings = run_both_rounds(root, prefix, request, context);
  if (!request.leads && findings) return findings;
  for (const ListedObject& object : list_objects(root, prefix, context).value_or(Listing()).objects)
    static_cast<void>(remove_object(root, TRY(parse_key(object.key)), context));
  return findings;
}

}  // namespace rehome::store_dir
