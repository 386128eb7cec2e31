// Where the arrays live and the kernels run: a GPU or the host's cores. The engine describes a step once,
// through this interface. Work may only be queued when a call returns; downloads wait for it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "kernels/item_kernels.h"
#include "kernels/mesh_model.h"

namespace mdgpu {

// What a force evaluation sums besides the forces. Each level includes the one before.
enum class Detail { forces, virial, energy };

class PairForces {
 public:
  virtual ~PairForces() = default;
  // Builds the list from freshly sorted columns.
  virtual void search() = 0;
  virtual void add_forces(Detail detail) = 0;
  // Called when the host has waited anyway: a chance to enlarge what has become too small.
  virtual void review() {}
};

class MeshForces {
 public:
  virtual ~MeshForces() = default;
  virtual void add_forces(Detail detail) = 0;
};

class Backend {
 public:
  using Work = std::function<void()>;

  virtual ~Backend() = default;

  virtual void* allocate(size_t bytes) = 0;  // zeroed
  virtual void release(void* memory) noexcept = 0;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void clear(void* memory, size_t bytes) = 0;

  virtual void run(const ItemKernel& kernel) = 0;
  // Exclusive: out[k] is the sum of the first k of in. The largest count must have been prepared for.
  virtual void prepare_prefix_sums(int /*count*/) {}
  virtual void prefix_sums(const int* in, int* out, int count) = 0;

  // Lowers the flag and does the work, if the flag was raised. The work may hold only per-item kernels, pair
  // searches, and prefix sums that are harmless to repeat.
  virtual void when_raised(int* flag, const Work& work) = 0;
  // The three may overlap. Only the second may hold conditional work.
  virtual void side_by_side(const Work& urgent, const Work& second, const Work& third) = 0;
  // Does the work several times. It may be recorded once under the key and replayed from then on.
  virtual void repeat(int key, int64_t times, const Work& work) = 0;
  // Must be called when recorded work is out of date.
  virtual void forget_recordings() {}

  virtual int cluster_size() const = 0;
  virtual double default_skin() const = 0;  // Å
  virtual std::unique_ptr<PairForces> make_pair_forces(const PairModel&, const Atoms&, const Columns&) = 0;
  virtual std::unique_ptr<MeshForces> make_mesh_forces(const MeshModel&, const Atoms&) = 0;
};

// An array in a back end's memory.
template <class T>
class Buffer {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  Buffer() = default;
  Buffer(Backend& backend, size_t size)
      : data_(static_cast<T*>(backend.allocate(size * sizeof(T))), Release{&backend}), size_(size) {}
  Buffer(Backend& backend, const std::vector<T>& values) : Buffer(backend, values.size()) {
    backend.upload(data(), values.data(), bytes());
  }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }

  void clear() { backend().clear(data(), bytes()); }
  void copy_from(const Buffer& other) { backend().copy(data(), other.data(), bytes()); }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    backend().download(values.data(), data(), bytes());
    return values;
  }

 private:
  struct Release {
    Backend* backend;
    void operator()(T* memory) const { backend->release(memory); }
  };

  size_t bytes() const { return size_ * sizeof(T); }
  Backend& backend() const { return *data_.get_deleter().backend; }

  std::unique_ptr<T, Release> data_;
  size_t size_ = 0;
};

}  // namespace mdgpu
