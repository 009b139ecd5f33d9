#include "plugins/lib/transfer/unpack.h"

#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/internal/os/files.h"

namespace rehome {

Result<Unpacked> unpack_copy(Context& context, const UnpackRequest& request) {
  const Path& scratch = request.scratch;
  for (const char* part : {"databases", "files"}) TRY(make_directories(scratch / part));
  Unpacked unpacked;
  for (const Round& round : request.rounds) {
    ApplyRequest apply{.host = request.host,
                       .store = request.store,
                       .round = round,
                       .staging = scratch / "databases",
                       .reserve = request.reserve};
    unpacked.databases = TRY(context.call(hooks::replica_apply, apply)).databases;
    apply.staging = scratch / "files";
    TRY(context.call(hooks::archive_apply, apply));
  }
  unpacked.assembled = TRY(context.call(
      hooks::archive_assemble,
      {.staging = scratch / "files", .databases = unpacked.databases, .best_effort = request.best_effort}));
  const Round& last = request.rounds.back();
  if (!TRY(have_digests_of(context, request.host, last, unpacked.databases)) ||
      !TRY(has_files_of(context, request.host, last, unpacked.assembled.tree, request.selection,
                        scratch / "hashes")))
    return failure(Code::corrupt, "the data from the store does not have the copy's digests");
  return unpacked;
}

}  // namespace rehome
