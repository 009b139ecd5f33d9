#include "core/host/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include <cerrno>

#include "core/host/description.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome {
namespace {

auto stamp_of(const struct stat& file) {
  return std::tuple(file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                    file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

Status for_each_chunk(const File& file, const std::function<Status(int64_t, std::string_view)>& use) {
  std::string chunk(size_t{64} << 10U, '\0');
  for (int64_t offset = 0;;) {
    const size_t count = TRY(file.read_at(offset, chunk));
    if (count == 0) return {};
    TRY(use(offset, std::string_view(chunk).substr(0, count)));
    offset += static_cast<int64_t>(count);
  }
}

Result<bool> uses_origin(const File& file) {
  constexpr size_t overlap = 8;
  bool found = false;
  std::string window;
  TRY(for_each_chunk(file, [&](int64_t, std::string_view chunk) {
    window = window.substr(window.size() - std::min(window.size(), overlap)).append(chunk);
    found =
        found || window.find("$ORIGIN") != std::string::npos || window.find("${ORIGIN}") != std::string::npos;
    return Status();
  }));
  return found;
}

// Fails if the file is shorter than its program headers say. The dynamic loader would map the missing part
// and crash on touching it. The loader refuses other damage by itself.
Status check_not_truncated(const File& file, uint64_t size) {
  const auto read = [&](uint64_t offset, auto& header) {
    return offset < size && file.read_at(static_cast<int64_t>(offset),
                                         {reinterpret_cast<char*>(&header), sizeof header}) == sizeof header;
  };
  ElfW(Ehdr) elf{};
  if (!read(0, elf) || std::string_view(reinterpret_cast<const char*>(elf.e_ident), SELFMAG) != ELFMAG ||
      elf.e_phentsize != sizeof(ElfW(Phdr))) {
    return {};
  }
  for (uint64_t i = 0; i < elf.e_phnum; ++i) {
    ElfW(Phdr) part{};
    if (!read(elf.e_phoff + i * sizeof part, part) || part.p_offset > size ||
        part.p_filesz > size - part.p_offset)
      return failure(Code::invalid, "it is cut short, as by a copy that has not finished");
  }
  return {};
}

Fd executable_memory(const Path& file) {
  constexpr unsigned executable = 0x10U;  // MFD_EXEC, which kernels before 6.3 neither know nor need.
  constexpr unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  const std::string label = file.filename().native().substr(0, 200);
  Fd memory(::memfd_create(label.c_str(), flags | executable));
  return memory ? std::move(memory) : Fd(::memfd_create(label.c_str(), flags));
}

}  // namespace

Result<std::shared_ptr<Library>> Library::open(const PluginEntry& entry) {
  Result<File> file = File::open(entry.library, O_RDONLY | O_NONBLOCK);
  if (failed_with(file, Code::not_found)) return failure(Code::not_found, "there is no such file");
  if (!file) return Failure(file.error());
  const struct stat found = TRY(file->status());
  if (!S_ISREG(found.st_mode))
    return failure(Code::invalid, "it is not a shared library, nor any regular file");
  TRY(check_not_truncated(*file, static_cast<uint64_t>(found.st_size)));
  const bool stays = !entry.pin && (entry.bundled || TRY(uses_origin(*file)));
  auto library = std::make_shared<Library>(std::move(*file), found, false);
  if (stays) return library;

  library = TRY(library->sealed_copy());
  if (entry.pin) TRY(for_operator(check_pin(entry, library->digest()), Code::forbidden));
  return library;
}

Result<std::shared_ptr<Library>> Library::sealed_copy() const {
  Fd memory = executable_memory(bytes_.path());
  if (!memory) return os_error(errno, "cannot make room for", bytes_.path().native());
  File copy(std::move(memory), bytes_.path());
  TRY(for_each_chunk(bytes_,
                     [&](int64_t offset, std::string_view chunk) { return copy.write_at(offset, chunk); }));
  if (::fcntl(copy.fd(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0)
    return os_error(errno, "cannot seal a copy of", bytes_.path().native());
  return std::make_shared<Library>(std::move(copy), found_, true);
}

bool Library::is_current() const {
  struct stat now {};
  return ::stat(bytes_.path().c_str(), &now) == 0 && stamp_of(now) == stamp_of(found_);
}

std::optional<Path> Library::load_path() const {
  return !sealed_ && is_current() ? std::optional(bytes_.path()) : std::nullopt;
}

std::optional<Digest> Library::digest() const {
  std::call_once(hashed_, [this] {
    Sha256 hasher;
    const Status read = for_each_chunk(bytes_, [&](int64_t, std::string_view chunk) {
      hasher.update(chunk);
      return Status();
    });
    if (read) digest_ = hasher.finish();
  });
  return digest_;
}

bool Library::has_bytes_of(const Library& other) const {
  return stamp_of(found_) == stamp_of(other.found_) && sealed_ == other.sealed_ &&
         (!sealed_ || digest() == other.digest());
}

Result<const rehome_plugin*> Library::load(const std::shared_ptr<Library>& library) {
  // There is one list for the process, and it is never emptied, just like the dynamic loader's own.
  struct Loaded {
    Mutex mutex;
    std::vector<std::pair<std::shared_ptr<Library>, const rehome_plugin*>> plugins GUARDED_BY(mutex);
    std::vector<std::shared_ptr<Library>> open GUARDED_BY(mutex);
  };
  static Loaded& loaded = *new Loaded;
  const Lock lock(loaded.mutex);
  for (const auto& [known, plugin] : loaded.plugins) {
    if (known->has_bytes_of(*library)) return plugin;
  }

  // For a path or a file that it has loaded before, dlopen returns the old code. In that case, load a copy.
  const std::optional<Path> load_path = library->load_path();
  const bool by_name = load_path && ::dlopen(load_path->c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr;
  const std::shared_ptr<Library> source = by_name || library->sealed_ ? library : TRY(library->sealed_copy());
  loaded.open.push_back(source);
  const rehome_plugin* plugin = TRY(load_by_name(by_name ? *load_path : descriptor_path(source->fd())));
  if (by_name && !library->is_current())
    return failure(Code::conflict, "it was replaced while it was loaded");
  loaded.plugins.emplace_back(library, plugin);
  return plugin;
}

Result<const rehome_plugin*> load_by_name(const Path& name) {
  const PluginEntryPoint entry = TRY(for_operator(load_entry_point(name)));
  return entry();
}

Path descriptor_path(int fd) { return text("/proc/self/fd/{}", fd); }

}  // namespace rehome
