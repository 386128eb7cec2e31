// The extension mdgpu._engine: Context and restarts for Python. The package in mdgpu/ checks the arguments,
// and gives users their interface; _engine.pyi has the signatures.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>
#include <omp.h>

#include "engine/methods/host_forces/function_force.h"
#include "engine/run/context.h"
#include "io/common/version.h"
#include "io/coordinates/frame_reader.h"
#include "io/coordinates/restart_formats.h"
#include "io/mdin/keywords.h"
#include "io/topology/mask.h"

namespace mdgpu {
namespace {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Rows = nb::ndarray<const double, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>;
using NumpyRows = nb::ndarray<nb::numpy, double, nb::shape<-1, 3>>;
using BoxRows = std::array<io::Vector, 2>;  // the lengths and the angles
using Keywords = std::map<std::string, std::vector<std::pair<std::string, bool>>>;

template <class Row>
NumpyRows to_numpy(std::vector<Row> rows) {
  static_assert(sizeof(Row) == 3 * sizeof(double));
  auto* owned = new std::vector<Row>(std::move(rows));
  const nb::capsule owner(owned, [](void* each) noexcept { delete static_cast<std::vector<Row>*>(each); });
  return {owned->data(), {owned->size(), 3}, owner};
}

template <class Row>
std::vector<Row> from_numpy(const Rows& rows) {
  const auto* first = reinterpret_cast<const Row*>(rows.data());
  return {first, first + rows.shape(0)};
}

// File names are bytes, since they need not be UTF-8.
std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::dict by_label(const io::EnergyTable& table) {
  nb::dict terms;
  for (const io::EnergyTerm& term : table.terms) {
    // mdout prints a pressure of 0 where none is computed.
    if (!term.shown || (term.key == "pressure" && !table.shows("virial"))) continue;
    terms[nb::str(term.label.data(), term.label.size())] = term.value;
  }
  return terms;
}

ContextRequest make_request(const std::vector<nb::bytes>& flags, const Keywords& keywords,
                            SharedRestart start, SharedRestart reference, bool writes_files) {
  ContextRequest request{mapped(flags, text_of), {}, std::move(start), std::move(reference), writes_files};
  for (const auto& [name, values] : keywords)
    request.keywords[name] = mapped(values, [](const auto& each) {
      return io::NamelistValue{each.first, each.second};
    });
  return request;
}

void add_function(
    Context& context, const std::vector<int>& atoms,
    const std::function<std::tuple<double, Rows, io::Vector>(NumpyRows, io::Vector)>& function) {
  const auto call = [function](const std::vector<Vec3d>& positions, const Vec3d& lengths) {
    const nb::gil_scoped_acquire gil;
    const auto [energy, forces, virial] = function(to_numpy(positions), to_array(lengths));
    return host_forces::FunctionResult{energy, from_numpy<Vec3d>(forces), to_vec3(virial)};
  };
  context.set_host_method([atoms, call](Simulation& simulation) {
    return std::make_unique<host_forces::FunctionForce>(simulation, atoms, call);
  });
}

// A message may quote a file's name, so PyErr_Format replaces any bytes that are not UTF-8.
void bind_errors(nb::module_& module) {
  static PyObject* const error = PyErr_NewException("mdgpu.Error", PyExc_Exception, nullptr);
  static PyObject* const blow_up = PyErr_NewException("mdgpu.BlowUp", error, nullptr);
  module.attr("Error") = nb::handle(error);
  module.attr("BlowUp") = nb::handle(blow_up);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::runtime_error& failure) {
      PyErr_Format(dynamic_cast<const BlowUp*>(&failure) ? blow_up : error, "%s", failure.what());
    }
  });
}

void bind_restarts(nb::module_& module) {
  using io::Restart;
  nb::class_<Restart>(module, "Restart")
      .def_ro("time", &Restart::time)
      .def("positions", [](const Restart& restart) { return to_numpy(restart.positions); })
      .def("velocities", [](const Restart& restart) { return to_numpy(restart.velocities); })
      .def("box",
           [](const Restart& restart) {
             return restart.box ? std::optional(BoxRows{restart.box->lengths, restart.box->angles})
                                : std::nullopt;
           })
      .def("to_bytes",
           [](const Restart& restart) { return bytes_of(io::format_netcdf_restart(restart, "a state")); })
      .def("write", [](const Restart& restart, const nb::bytes& path) {
        io::write_restart(text_of(path), restart, io::RestartFormat::netcdf);
      });
  const auto parse = [](std::string bytes, const std::string& name) {
    io::Warnings warnings;
    Restart restart = io::parse_restart(std::move(bytes), name, warnings);
    return std::pair(std::move(restart), mapped(warnings, bytes_of));
  };
  module.def("parse_restart", [=](const nb::bytes& bytes) { return parse(text_of(bytes), "a state"); });
  module.def("read_restart", [=](const nb::bytes& path) {
    constexpr size_t kMostAtoms = 1 << 25;
    return parse(io::read_input(text_of(path), io::largest_restart(kMostAtoms)), text_of(path));
  });
  nb::class_<io::FrameReader>(module, "FrameReader")
      .def("__init__",
           [](io::FrameReader* reader, const nb::bytes& path, int atom_count, const io::Vector& angles) {
             new (reader) io::FrameReader(text_of(path), atom_count, angles);
           })
      .def("next", [](io::FrameReader& reader, bool is_periodic) {
        std::optional<io::Restart> frame = reader.next();
        if (!is_periodic || !frame || !frame->box || !io::is_cell(*frame->box)) return frame;
        const Cell cell = to_cell(*frame->box);
        for (io::Vector& x : frame->positions) x = to_array(fitted_to_rounded_cell(to_vec3(x), cell));
        return frame;
      });
}

void bind_steps(nb::class_<Context>& context) {
  context.def(nb::init<const ContextRequest&>(), WithoutGil())
      .def("advance", &Context::advance, WithoutGil())
      .def("make_minimisation", &Context::make_minimisation, WithoutGil())
      .def("take_minimum", &Context::take_minimum, WithoutGil())
      .def("close", &Context::close, WithoutGil())
      .def("last_energies",
           [](const Context& self) {
             return self.last_energies() ? by_label(*self.last_energies()) : nb::dict();
           })
      .def("evaluate", [](Context& self) {
        Evaluation result = [&] {
          const nb::gil_scoped_release released;
          return self.evaluate();
        }();
        return std::tuple(by_label(result.energies), result.energies.potential(),
                          to_numpy(std::move(result.forces)));
      });
}

void bind_state(nb::class_<Context>& context) {
  const auto set_atoms = [](Context& self, const std::optional<Rows>& positions,
                            const std::optional<Rows>& velocities, const std::optional<BoxRows>& box) {
    const auto copy = [](const std::optional<Rows>& rows) {
      return rows ? std::optional(from_numpy<io::Vector>(*rows)) : std::nullopt;
    };
    self.set_atoms(copy(positions), copy(velocities),
                   box ? std::optional(io::Box{(*box)[0], (*box)[1]}) : std::nullopt);
  };
  context.def("state", &Context::state, WithoutGil())
      .def("set_state", &Context::set_state, WithoutGil())
      .def("set_atoms", set_atoms, nb::arg("positions") = nb::none(), nb::arg("velocities") = nb::none(),
           nb::arg("box") = nb::none())
      .def("draw_velocities", &Context::draw_velocities, WithoutGil())
      .def("set_seed", &Context::set_seed, WithoutGil())
      .def("set_keyword", &Context::set_keyword, WithoutGil())
      .def("set_function", add_function);
}

void bind_description(nb::class_<Context>& context) {
  context.def("step", &Context::step)
      .def("mdin_minimises", &Context::mdin_minimises)
      .def("take_warnings", [](Context& self) { return mapped(self.take_warnings(), bytes_of); })
      .def("seed", [](const Context& self) { return self.job().settings.start.seed; })
      .def("number",
           [](const Context& self, const std::string& keyword) {
             return std::visit([](auto value) { return static_cast<double>(value); },
                               io::value_of(self.job().mdin, keyword));
           })
      .def("output_flags",
           [](const Context& self) {
             return mapped(io::list_outputs(self.job().options.files, self.job().files),
                           [](const io::NamedFile& file) { return std::string(file.flag); });
           })
      .def("device",
           [](const Context& self) {
             const auto* cpu = std::get_if<io::CpuInfo>(&self.device().processor);
             return cpu ? std::pair(std::string("CPU"), cpu->reason)
                        : std::pair(std::get<io::GpuInfo>(self.device().processor).name, std::string());
           })
      .def("masses", [](const Context& self) { return self.topology().masses; })
      .def("atomic_numbers", [](const Context& self) { return self.topology().atomic_numbers; })
      .def("has_own_position",  // unlike an extra point, or the second of a pair of twins
           [](const Context& self) {
             const System& system = self.job().system;
             return mapped(first_indices(system.atom_count()), [&](int atom) -> int {
               return !system.connectivity.is_extra_point[atom] && system.mover_of(atom) == atom;
             });
           })
      .def("select", [](Context& self, const std::string& mask) {
        return io::select_atoms(mask, "mask", self.topology(), self.state()->positions);
      });
}

}  // namespace
}  // namespace mdgpu

NB_MODULE(_engine, module) {  // NOLINT: nanobind's macro
  using namespace mdgpu;
  nb::set_leak_warnings(false);  // A simulation may still be in use when Python exits.
  module.attr("version") = std::string(io::version);
  module.attr("time_units_per_ps") = kTimeUnitsPerPs;
  // A child of fork() would wait for ever for OpenMP's threads, which it does not inherit.
  module.def("end_idle_threads", [] { omp_pause_resource_all(omp_pause_hard); });
  bind_errors(module);
  bind_restarts(module);
  const nb::class_<ContextRequest> request(module, "Request");
  module.def("make_request", make_request, nb::arg("flags"), nb::arg("keywords"), nb::arg("start").none(),
             nb::arg("reference").none(), nb::arg("writes_files"));
  nb::class_<Context> context(module, "Context");
  bind_steps(context);
  bind_state(context);
  bind_description(context);
}
