// Loads PLUMED's kernel, and turns its errors into exceptions.
#include "engine/methods/plumed/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <optional>

#include "io/common/error.h"
#include "io/common/text.h"

namespace mdgpu::plumed {

// The layout of the library's data symbol plumed_symbol_table, from its version 2 on.
struct Library::Functions {
  struct ErrorHandler {
    void* context;
    void (*handle)(void* context, int code, const char* message, const void* details);
  };

  int version;
  void* (*create)();
  void (*call_or_abort)(void* instance, const char* key, const void* value);
  void (*finalise)(void* instance);
  void (*call)(void* instance, const char* key, const void* value, ErrorHandler handler);
};

// The library gets a namespace of its own, with its own C++, OpenMP and MPI libraries. Otherwise it would
// have to make do with this program's, and conda's builds need newer ones. It is never unloaded.
Library::Library(std::string input) : input_(std::move(input)) {
  const char* named = std::getenv("PLUMED_KERNEL");
  const std::string path = named != nullptr && *named != '\0' ? named : "libplumedKernel.so";
  constexpr std::string_view kRemedy =
      "install PLUMED, and set PLUMED_KERNEL to the path of its libplumedKernel.so";
  static void* const library = dlmopen(LM_ID_NEWLM, path.c_str(), RTLD_NOW);
  static const std::string reason = library == nullptr ? dlerror() : "";
  if (library == nullptr) throw io::Error("plumed = 1", "{}; {}", io::printable(reason, 400), kRemedy);
  functions_ = static_cast<const Functions*>(dlsym(library, "plumed_symbol_table"));
  if (functions_ == nullptr || functions_->version < 2)
    throw io::Error(path, "is not the kernel of PLUMED 2.5 or later; {}", kRemedy);
  flush_ = reinterpret_cast<int (*)(void*)>(dlsym(library, "fflush"));
  instance_ = functions_->create();
}

Library::~Library() {
  functions_->finalise(instance_);
  flush();
}

void Library::call(const char* key, const void* value) const {
  std::optional<std::string> failure;
  const auto note = [](void* context, int /*code*/, const char* message, const void* /*details*/) {
    *static_cast<std::optional<std::string>*>(context) = message;
  };
  functions_->call(instance_, key, value, {&failure, note});
  if (!failure) return;
  flush();
  std::string text;
  for (std::string_view rest = *failure; !rest.empty();)
    if (const std::string_view line = io::trim(io::take_line(rest));
        !line.empty() && !line.starts_with("+++") && !line.starts_with('('))
      text += ' ' + io::printable(line, 400);
  throw io::Error(input_, "PLUMED stops:{}", text);
}

}  // namespace mdgpu::plumed
