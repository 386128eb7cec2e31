# write_method_list(FILE METHOD...) writes set_up_methods(), which engine/job/job.h declares. It calls the function
# set_up() in the namespace of each method.
function(write_method_list file)
  foreach(method IN LISTS ARGN)
    string(APPEND declarations "namespace ${method} {\nstd::unique_ptr<MethodSetup> set_up(Job& job);\n}\n")
    string(APPEND calls "  if (auto setup = ${method}::set_up(job)) job.setups.push_back(std::move(setup));\n")
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT [[
#include "engine/job/job.h"
namespace mdgpu {
${declarations}void set_up_methods(Job& job) {
${calls}}
}
]])
endfunction()
