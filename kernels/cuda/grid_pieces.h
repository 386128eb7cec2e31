// The kernels that move pieces of the PME grid between GPUs, and the conversion of the charges, which adds
// those that peers have stored.
#pragma once

#include "kernels/cuda/stencil.h"
#include "kernels/cuda/transport/messages.h"

namespace mdgpu::cuda {

inline constexpr int kPmeThreads = 128;

// The copies of this rank's planes that its peers have filled; see GridInboxes.
struct PeerCharges {
  GridPieces pieces;
  int32_t* inbox;
};

// Whether a box may hold one of the four points from this one on, which may run into the next row.
__device__ inline bool may_touch(const PmeModel& model, const GridBox& box, int point) {
  if (!model.points_in({box.first.x, box.first.x + box.size.x}).holds(point)) return false;
  const auto is_near = [&](int axis, int index, int ahead) {
    return (index + ahead - box.first[axis] + model.size[axis]) % model.size[axis] < box.size[axis] + ahead;
  };
  return is_near(1, point / model.size.z, 1) && is_near(2, point, 3);
}

// Converts the integer grid to floats, four points to a thread, and clears the integers for the next step.
static __global__ void __launch_bounds__(kPmeThreads)
    convert_charges(PmeModel model, Range points, int32_t* charges, PeerCharges peers, float* grid) {
  const int point = points.first + 4 * static_cast<int>(thread_index());
  if (point >= points.end) return;
  int4 sum{};
  const auto take = [&](int32_t* from) {
    int4& quad = *reinterpret_cast<int4*>(from);
    const int4 q = quad;
    sum = {wrapping_add(sum.x, q.x), wrapping_add(sum.y, q.y), wrapping_add(sum.z, q.z),
           wrapping_add(sum.w, q.w)};
    if (q.x | q.y | q.z | q.w) quad = {};
  };
  take(charges + point);
  for (int k = 0, count = peers.pieces.count; k < count; ++k)
    if (const GridPiece& piece = peers.pieces.piece[k]; may_touch(model, piece.box, point))
      take(peers.inbox + (piece.origin + point));
  *reinterpret_cast<float4*>(grid + point) = {grid_charge(sum.x), grid_charge(sum.y), grid_charge(sum.z),
                                              grid_charge(sum.w)};
}

// One of the arrays that pieces are cut from, as 32-bit words.
struct WordGrid {
  GridValues values;
  Vec3i size;
  int32_t* words;

  // Gives each warp one run of the pieces at a time, with the index of its row's first word in the grid, and
  // its offset in the message.
  template <class Use>
  __device__ void for_each_run(const GridPieces& pieces, const Use& use) const {
    const int count = pieces.count, warps = static_cast<int>(gridDim.x * blockDim.x) / kWarp;
    for (auto run = static_cast<int>(thread_index() / kWarp); count > 0; run += warps) {
      int low = 0;
      for (int high = count; high - low > 1;) {
        const int middle = (low + high) / 2;
        (pieces.piece[middle].first_run <= run ? low : high) = middle;
      }
      const GridPiece piece = pieces.piece[low];
      const GridBox& box = piece.box;
      const int index = run - piece.first_run;
      if (index >= box.size.x * box.size.y) return;
      const int x = box.first.x + index / box.size.y, y = wrap_once(box.first.y + index % box.size.y, size.y);
      use(piece, (int64_t{x} * size.y + y) * size.z, piece.offset + int64_t{index} * box.size.z);
    }
  }
};

// Stores the pieces in their messages or, with `in_place`, in the receivers' GridInboxes. It clears the
// charges that it has sent, and the waves that it leaves out.
static __global__ void __launch_bounds__(kMessageThreads, 4)
    pack_pieces(WordGrid grid, GridPieces pieces, bool in_place, Outbox outbox) {
  const Sender sender(outbox);
  const bool has_charges = grid.values == GridValues::charges;
  grid.for_each_run(pieces, [&](const GridPiece& piece, int64_t row, int64_t offset) {
    const auto to = in_place ? sender.in_inbox_of(piece.rank, row + (has_charges ? piece.origin : 0))
                             : sender.destination<uint32_t>(offset);
    for (int k = lane_index(); k < piece.box.size.z; k += kWarp) {
      const int z = wrap_once(piece.box.first.z + k, grid.size.z);
      const int32_t word = grid.words[row + z];
      if (word != 0 || !(in_place && has_charges)) to.store(in_place ? z : k, static_cast<uint32_t>(word));
      if (has_charges) grid.words[row + z] = 0;
    }
    if (grid.values != GridValues::waves) return;
    for (int z = piece.box.size.z + lane_index(); z < grid.size.z; z += kWarp) grid.words[row + z] = 0;
  });
  sender.finish();
}

static __global__ void __launch_bounds__(kPmeThreads, 8)
    unpack_pieces(WordGrid grid, GridPieces pieces, const int32_t* inbox) {
  grid.for_each_run(pieces, [&](const GridPiece& piece, int64_t row, int64_t offset) {
    for (int k = lane_index(); k < piece.box.size.z; k += kWarp) {
      int32_t& point = grid.words[row + wrap_once(piece.box.first.z + k, grid.size.z)];
      const int32_t word = inbox[offset + k];
      if (grid.values != GridValues::charges)
        point = word;
      else if (word != 0)
        atomicAdd(&point, word);  // pieces may overlap
    }
  });
}

}  // namespace mdgpu::cuda
