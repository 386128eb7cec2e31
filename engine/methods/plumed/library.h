// An instance of PLUMED (Tribello et al., Comput. Phys. Commun. 185, 604, 2014), whose kernel library is
// loaded at run time. PLUMED has one function, which takes a key and a pointer; its developer's manual lists
// the keys.
#pragma once

#include <string>

namespace mdgpu::plumed {

// Every function but the destructor throws io::Error.
class Library {
 public:
  // PLUMED's own errors are reported as those of the file `input`.
  explicit Library(std::string input);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // PLUMED may keep the pointer, and write through it.
  void call(const char* key, const void* value = nullptr) const;

  // Writes out what PLUMED has buffered. Returns false if a write fails.
  bool flush() const { return flush_(nullptr) == 0; }

  template <class T>
  T get(const char* key) const {
    T value{};
    call(key, &value);
    return value;
  }

 private:
  struct Functions;

  std::string input_;
  const Functions* functions_;
  int (*flush_)(void*);  // fflush of the library's own C runtime
  void* instance_;
};

}  // namespace mdgpu::plumed
