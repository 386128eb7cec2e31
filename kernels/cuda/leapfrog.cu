// The leap-frog step of integrate/leapfrog.h on a GPU. Stages that act on single atoms use a lane for each
// atom, which cuts the latency of a small system and coalesces the memory traffic of a large one. One warp
// then constrains the block's groups.
#include "kernels/cuda/runtime.h"
#include "kernels/integrate/leapfrog.h"

namespace mdgpu::cuda {
namespace {

constexpr int kLanesToGroup = 4, kStepThreads = kWarp * kLanesToGroup;

using SharedGroupState = GroupState<kMostGroupAtoms>;
static_assert(sizeof(SharedGroupState) / sizeof(double) % 2 == 1, "or a warp's states would share banks");

// Runs Leapfrog's stages on a block of threads, which takes 32 groups; compare ThreadExecutor.
class BlockExecutor {
 public:
  __device__ BlockExecutor(const ConstraintGroups& groups, SharedGroupState* states)
      : states_(states),
        of_atom_(member(groups, threadIdx.x / kLanesToGroup)),
        of_group_(member(groups, threadIdx.x)) {}

  template <class Stage>
  __device__ __forceinline__ void each_atom(const Stage& stage) {
    MDGPU_NO_UNROLL
    for (int k = threadIdx.x % kLanesToGroup; k < of_atom_.atoms; k += kLanesToGroup)
      stage(states_[threadIdx.x / kLanesToGroup], of_atom_.first, *of_atom_.shape, k);
    __syncthreads();
  }

  template <class Stage>
  __device__ __forceinline__ void each_group(const Stage& stage) {
    if (of_group_.atoms > 0)
      with_group_size(of_group_.atoms, [&](auto size) {
        stage(states_[threadIdx.x], of_group_.first, *of_group_.shape, size);
      });
    __syncthreads();
  }

  template <class Stage>
  __device__ __forceinline__ void each_with_extra_points(const Stage& stage) {
    if (of_group_.extra_points > 0) stage(states_[threadIdx.x], of_group_.first, *of_group_.shape);
    __syncthreads();
  }

 private:
  struct Member {
    int first, atoms, extra_points;
    const GroupShape* shape;
  };

  __device__ static Member member(const ConstraintGroups& groups, int in_block) {
    const int index = static_cast<int>(blockIdx.x) * kWarp + in_block;
    if (in_block >= kWarp || index >= groups.count) return {};
    const ConstraintGroup group = groups.group[index];
    const GroupShape& shape = groups.shape[group.shape];
    return {group.first, shape.atoms, shape.extra_points, &shape};
  }

  SharedGroupState* states_;
  Member of_atom_, of_group_;  // this thread's group in the per-atom stages and in the per-group stages
};

template <bool kMiddle>
__global__ void __launch_bounds__(kStepThreads, kMiddle ? 4 : 5)
    leapfrog(const __grid_constant__ Leapfrog<kMiddle> step) {
  using States = SharedGroupState[kWarp];
  MDGPU_SHARED(States, states);
  const bool halted = step.moving.atoms.step_state->halted();
  BlockExecutor executor(step.moving.groups, states);
  if (halted) return;
  MotionSums sums{};
  step.advance(executor, sums);
  if (step.totals) add_block_sums<kStepThreads>(sums, step.totals);
}

}  // namespace

template <bool kMiddle>
void launch_items(const Queue& queue, const Leapfrog<kMiddle>& step) {
  queue.launch(leapfrog<kMiddle>, divide_up(step.items(), kWarp), kStepThreads, step);
}

template void launch_items(const Queue&, const Leapfrog<false>&);
template void launch_items(const Queue&, const Leapfrog<true>&);

}  // namespace mdgpu::cuda
