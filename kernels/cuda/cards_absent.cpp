// Stands in for cards.cu in a build without CUDA.
#include "kernels/cuda/backend.h"
#include "kernels/cuda/cards.h"

namespace mdgpu::cuda {

std::vector<Card> survey_cards() { throw Failure("this mdgpu was built without CUDA"); }
Versions find_versions() { return {}; }
void leave_card(int /*device*/) {}

}  // namespace mdgpu::cuda
