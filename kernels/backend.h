// The interface to the hardware that holds the arrays and runs the kernels: a GPU or the host's cores. The
// engine describes a step once, through this interface. A call may return as soon as its work is queued; a
// download waits for all the work before it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kernels/core/transport.h"
#include "kernels/nonbonded/columns.h"
#include "kernels/nonbonded/pair_model.h"
#include "kernels/nonbonded/pme.h"
#include "kernels/profile.h"

namespace mdgpu {

// What a force evaluation sums besides the forces. Each level includes the one before.
enum class Detail { forces, virial, energy };

using Work = std::function<void()>;

// Which pairs to compute: those of two owned atoms, or those of an owned atom with a halo atom.
enum class PairSet { own, halo };

MDGPU_INLINE Range clusters_of(const Columns& columns, PairSet set) {
  return set == PairSet::own ? Range{0, columns.own_clusters} : Range{columns.own_clusters, columns.clusters};
}

// Communication that the CPU overlaps with its pairs. A GPU has streams for that, and takes none.
struct OverlappedWork {
  Work poll;                 // if given, called often while other threads go on; it must not throw
  std::vector<Work> stages;  // called in turn between parts of the pairs; they may use all threads
};

// The neighbour list, and the direct-space forces of the Ewald sum and Lennard-Jones that are
// computed from it.
class PairForces {
 public:
  virtual ~PairForces() = default;
  // Must be called before a search, whenever the arrays or their sizes have changed.
  virtual void bind(const Atoms& atoms, const Columns& columns, const Exclusions& exclusions) = 0;
  // If the list is stale, sorts the atoms into columns and builds a new list. The CPU calls `sort` for that.
  // A GPU has a kernel of its own, and decides without the host.
  virtual void refresh(const Work& sort) = 0;
  virtual void add_forces(Detail detail, PairSet set, const OverlappedWork& overlapped) = 0;
  // Enlarges the list if it cannot hold this many entries for a cluster. Returns true if it did; the list is
  // then lost.
  virtual bool enlarge(int /*longest*/) { return false; }
};

// The reciprocal-space forces of the Ewald sum. Every rank has arrays for the whole grid, but uses only its
// own slabs and the points that its atoms touch.
class PmeForces {
 public:
  virtual ~PmeForces() = default;

  // The five stages, in order. The first spreads charges that touch only the given planes; that
  // range may run past the end of the grid, and then wraps. The next three act on this rank's slabs. The
  // energy and the virial are added to `sums`, unless that is null.
  virtual void spread(const PmeCharges& charges, const Range& planes) = 0;
  virtual void transform_planes(const Cell* cell) = 0;
  virtual void convolve_rows(const Cell* cell, PmeSums* sums) = 0;
  virtual void transform_planes_back() = 0;
  virtual void gather(const Atoms& atoms) = 0;
  // Valid from the fourth stage until the next spreading.
  virtual PmePotential potential() const = 0;

  // The first four stages, for a rank that has the whole grid.
  void find_potential(const PmeCharges& charges, const Cell* cell, PmeSums* sums) {
    spread(charges, {0, potential().size.x});
    transform_planes(cell);
    convolve_rows(cell, sums);
    transform_planes_back();
  }

  // Ranks that share the grid exchange pieces of it between the stages. Waves that the piece of a row leaves
  // out count as 0.
  virtual void pack(GridValues values, const GridPieces& pieces, const Outbox& outbox) = 0;
  virtual void unpack(GridValues values, const GridPieces& pieces, const int32_t* inbox) = 0;
  // Packing clears the charges, so this is needed only if some were spread outside the packed pieces.
  virtual void clear_charges() = 0;
};

class Backend;
struct TileKernel;

// Each back end's loop over the items of a kernel, defined in that back end's kernel_loop.h.
namespace cpu {
template <class Kernel>
void launch(Backend& backend, const Kernel& kernel);
}
namespace cuda {
struct Tuning;
template <class Kernel>
void launch(Backend& backend, const Kernel& kernel);
}  // namespace cuda

template <class Kernel>
concept Summing = requires {
  typename Kernel::Sums;
};

template <class Kernel>
concept Sending = requires(Kernel kernel) {
  kernel.outbox;
};

class Backend {
 public:
  explicit Backend(bool is_gpu) : is_gpu_(is_gpu) {}
  virtual ~Backend() = default;

  bool is_gpu() const { return is_gpu_; }

  virtual void* allocate(size_t bytes) = 0;  // zeroed
  virtual void release(void* memory) noexcept = 0;
  // The caller may reuse `from` at once. A small upload does not make the host wait.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  // The bytes have arrived after the next wait or download.
  virtual void queue_download(void* to, const void* from, size_t bytes) = 0;
  void download(void* to, const void* from, size_t bytes) {
    queue_download(to, from, bytes);
    wait();
  }
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void clear(void* memory, size_t bytes) = 0;

  // If allowed, a GPU does successive copies and clearings in one kernel, since each call costs microseconds.
  virtual void allow_copy_batches(bool /*allowed*/) {}

  virtual size_t free_bytes() const { return SIZE_MAX; }

  virtual void wait() {}
  // From now on, every wait for the back end calls `watch` repeatedly with the seconds waited so far.
  virtual void set_wait_callback(const std::function<void(double)>& /*watch*/) {}

  // A kernel is a trivially copyable struct. Its items() gives the number of items, such as atoms or bonds,
  // and its call operator handles the item with a given index. Items run in any order, and at once.
  //
  // A kernel that sums over its items names a type Sums, made of 64-bit integers. Its call operator then also
  // takes a Sums to add to, and the loop adds those to *totals, unless that is null.
  //
  // A kernel that fills messages has an Outbox named `outbox`. Its call operator then also takes a function
  // store(index, word), for words of 64 bits.
  //
  // Every kernel has a line in the kernel_list.h of its folder; without it, the program does not link.
  template <class Kernel>
  void run(const Kernel& kernel) {
    is_gpu_ ? cuda::launch(*this, kernel) : cpu::launch(*this, kernel);
    if (profile_) profile_->lap(name_of(kernel));
  }
  // Runs a sum over the pairs of a system without a box. Each back end has tuned loops for these sums.
  virtual void run_tiles(const TileKernel& kernel) = 0;
  // The prefix sums are exclusive: out[k] is the sum of the first k values of `in`. The caller must first
  // prepare for the largest count that it will use.
  virtual void prepare_prefix_sums(int /*count*/) {}
  virtual void prefix_sums(const int* in, int* out, int count) = 0;

  // Calls the functions, whose queued work may overlap on a GPU. The work of `bulk` then has the lowest
  // priority, unless the GPU's tuning says otherwise. That of `after_both`, if given, follows the second and
  // the third.
  virtual void side_by_side(const Work& bulk, const Work& second, const Work& third, const Work& after_both) {
    bulk();
    second();
    third();
    if (after_both) after_both();
  }
  // Calls the function, whose queued work a GPU may overlap with all that is queued until `join`. The work
  // may itself call `fork`, but not `side_by_side`.
  virtual void fork(const Work& work) { work(); }
  virtual void join() {}
  // Does the work several times. A GPU may record the work once, as a graph under the key, and replay it.
  virtual void repeat(int key, int64_t times, const Work& work) = 0;
  // Must be called when recorded work is out of date.
  virtual void forget_recordings() {}
  // Whether `repeat` records graphs. A back end that can do so may be forbidden to.
  virtual bool uses_graphs() const { return false; }
  virtual void allow_graphs(bool /*allowed*/) {}

  // Changes a GPU's switches between steps. The caller must then sort the atoms.
  virtual void retune(const cuda::Tuning& /*tuning*/) {}

  // From now on no work overlaps, and each lap charges the time since the previous lap to a named kernel.
  void start_profile(Profile* profile) {
    profile_ = profile;
    forget_recordings();
  }
  Profile* profile() const { return profile_; }
  void lap(std::string_view kernel) {
    if (profile_) profile_->lap(kernel);
  }

  virtual int cluster_size() const = 0;
  // The best width of a bundle of columns for sorting a system of this size; see Bins::bin_of.
  virtual int bundle_width(int /*atoms*/) const { return 1; }
  virtual double default_skin() const = 0;  // Å
  virtual std::unique_ptr<PairForces> make_pair_forces(const PairModel&) = 0;
  virtual std::unique_ptr<PmeForces> make_pme_forces(const PmeModel&, const std::optional<GridInboxes>&) = 0;
  virtual std::unique_ptr<TransferBuffer> make_transfer_buffer(const HostGpus&) = 0;
  virtual std::unique_ptr<Stopwatch> make_stopwatch(int activities, const PairLaps&) = 0;

 private:
  bool is_gpu_;
  Profile* profile_ = nullptr;
};

// The least room that a growing array gets to spare. Each new allocation makes the host wait for a GPU.
inline constexpr size_t kSpareItems = 1024;

// An array in a back end's memory.
template <class T>
class Buffer {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  Buffer() = default;
  explicit Buffer(Backend& backend, size_t size = 0)
      : data_(static_cast<T*>(backend.allocate(size * sizeof(T))), Release{&backend}), size_(size) {}
  Buffer(Backend& backend, const std::vector<T>& values) : Buffer(backend, values.size()) { upload(values); }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }

  void clear() { backend().clear(data(), bytes()); }
  void copy_from(const Buffer& other, size_t count) {
    backend().copy(data(), other.data(), count * sizeof(T));
  }

  // Keeps the contents. A buffer that grows gets room to spare, so that it seldom needs new memory.
  void reserve(size_t size) {
    if (size <= size_) return;
    backend().forget_recordings();
    Buffer larger(backend(), room_for(size));
    larger.copy_from(*this, size_);
    *this = std::move(larger);
  }

  // Like reserve, but may lose the contents.
  void make_room(size_t size) {
    if (size <= size_) return;
    Backend& owner = backend();
    owner.forget_recordings();
    const size_t room = room_for(size);
    *this = Buffer(owner, room);
  }

  void upload(const std::vector<T>& values, size_t first = 0) {
    reserve(first + values.size());
    backend().upload(data() + first, values.data(), values.size() * sizeof(T));
  }

  std::vector<T> download() const { return download(0, size_); }
  std::vector<T> download(size_t first, size_t count) const {
    std::vector<T> values(count);
    backend().download(values.data(), data() + first, count * sizeof(T));
    return values;
  }

 private:
  struct Release {
    Backend* backend;
    void operator()(T* memory) const { backend->release(memory); }
  };

  size_t room_for(size_t size) const { return size_ == 0 ? size : size + size / 8 + kSpareItems; }
  size_t bytes() const { return size_ * sizeof(T); }
  Backend& backend() const { return *data_.get_deleter().backend; }

  std::unique_ptr<T, Release> data_;
  size_t size_ = 0;
};

// The host's side of a Count. If the number `varies` during a run, a GPU keeps it in its own memory, so that
// recorded kernels serve until the number outgrows the limit that they were launched for.
class CountStore {
 public:
  CountStore(Backend& backend, bool varies)
      : backend_(&backend), on_device_(backend, varies && backend.is_gpu() ? 1 : 0) {}

  int value() const { return value_; }
  Count count() const { return on_device_.size() > 0 ? Count(most_, on_device_.data()) : Count(value_); }

  void set(int value) {
    if (std::exchange(value_, value) == value || on_device_.size() == 0) return;
    on_device_.upload({value});
    if (value <= most_) return;
    most_ = value + value / 8 + 32;
    backend_->forget_recordings();
  }

 private:
  Backend* backend_;
  Buffer<int> on_device_;
  int value_ = 0, most_ = 0;
};

}  // namespace mdgpu
