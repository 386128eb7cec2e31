// Reads the keywords of the electric field.
#include "engine/job/job.h"
#include "engine/methods/electric_field/electric_field.h"

namespace mdgpu::electric_field {

std::unique_ptr<MethodSetup> set_up(Job& job) {
  const io::Mdin& mdin = job.mdin;
  if (!mdin.has_electric_field()) return nullptr;
  job.add_method<ElectricField>(Vec3d{mdin.number("efx"), mdin.number("efy"), mdin.number("efz")},
                                mdin.number("efn") == 1);
  job.summary.emplace_back("An electric field acts on all charges.");
  return nullptr;
}

}  // namespace mdgpu::electric_field
