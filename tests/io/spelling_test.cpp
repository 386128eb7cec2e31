// Input that is mistyped, pasted or filled in by a script is read as it was meant, or refused by name.
#include "io/coordinates/fingerprint.h"
#include "io/files/input_files.h"
#include "io/mdin/disang.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

std::vector<NmrRestraint> records_in(const std::string& text) {
  Warnings warnings;
  return parse_disang(text, "rst", parse(cntrl("nmropt=1") + "DISANG=rst"), named_atoms(), warnings);
}

const std::string first_record = "&rst iat=1,2, r4=9 /\n";

TEST_CASE("a record behind invisible characters is read") {
  for (const char* lead : {"\uFEFF &rst", "\u00A0&rst\u00A0", "\u200B&rst", "\u202F$rst", "# note\r&rst"}) {
    INFO(lead);
    CHECK(records_in(first_record + lead + " iat=1,3 /").size() == 2);
  }
  const Mdin mdin = parse(cntrl("nmropt=1") + "\uFEFF&ewald order=6 /\n\n\n\uFEFFDISANG\u00A0=\u00A0a–b");
  CHECK((mdin.order == 6 && mdin.disang == "a–b"));
  CHECK(parse("Title\nDISANG=a\n&cntrl nmropt=1 /").disang == "a");
}

TEST_CASE("typeset quotes, dashes and primes are read as they were typed") {
  for (const char* mask : {"‘:1–3@C1′’", "’:1−3@C1''’", "“:1—3@C1’”", "\":1‑3@C1'\""}) {
    INFO(mask);
    CHECK(parse(cntrl(fmt::format("ibelly=1, bellymask={}, pres0=−2", mask))).bellymask == ":1-3@C1'");
  }
  CHECK(parse(cntrl("ntp=1, pres0=−2")).pres0 == -2);
}

TEST_CASE("a record that does not open as one is refused, wherever it stands") {
  for (const char* lead : {"& rst", "rst", "HB1: &rst", "@rst", "&&rst", "/ &rst", "", "HB1: &rst\n",
                           "\xA0&rst", "& rst r2=0,", "DUMPAVE=d\n&rst"}) {
    for (const std::string& before : {std::string(), first_record}) {
      INFO(before << lead);
      check_holds(
          error_of([&] { records_in(fmt::format("{}{} iat=1,3 /\n{}", before, lead, first_record)); }),
          "would not be read");
    }
  }
  check_holds(error_of([] { records_in(first_record + "&rst igr1=1,3 /"); }),
              "rst:2: this &rst names no atoms");
  check_holds(error_of([] { records_in(first_record + std::string("&\0r\0s\0t\0", 8)); }),
              "rst:2: there are zero");
  CHECK(records_in("Bounds with rk2=20, see &rst\n#&rst iat=1,3 /\n" + first_record).size() == 1);
}

TEST_CASE("a DISANG file may be empty, but not some other file") {
  for (const char* text : {"", "\r\n \n", "# none\n", "&rst iat=0 /\n", "&rst /\n"})
    CHECK(records_in(text).empty());
  check_holds(error_of([] { records_in("1 ALA CA 2 G5 N9 5.0\n"); }),
              "rst:1: '1 ALA CA 2 G5 N9 5.0' is not an &rst");
}

TEST_CASE("a namelist or redirection that an mdin would drop is refused") {
  const std::string start = cntrl("nmropt=1, ntt=1");
  for (const char* text : {"& ewald order=6 /", "ewald order=6 /", "grid: &ewald order=6 /",
                           "& ewald\norder=6\n/", "wt type='TEMP0', value1=9 /", "1) &wt\ntype='TEMP0' /",
                           "ewlad order=6 /", "& xray pdb_infile='a' /", "HB1: &rst iat=1,2 /", "ncsu_smd"}) {
    INFO(text);
    check_holds(error_of([&] { parse(start + text); }), "would not be read");
    check_holds(error_of([&] { parse(fmt::format("Title\n{}\n{}", text, start.substr(6))); }),
                "would not be read");
  }
  for (const auto& each :
       Cases{{start + "LISTOUT=POUT DISANG=a", "at the start of a line"},
             {start + "/ DISANG=a", "at the start of a line"},
             {start + "&wt type='END' / DISANG=a", "would not be read"},
             {start + "DISANG -> a", "is not understood"},
             {start + "DISANG_FILE=a", "is not understood"},
             {start + "&ewald order=6 /\n&ewald vdwmeth=0 /", "in:6: this &ewald would not be read"},
             {cntrl("nmropt=1, DISANG=a"), "give it a line of its own"},
             {cntrl("") + "DISANG=a", "in:5: 'DISANG=a' would not be read without nmropt"},
             {cntrl("") + first_record, "in:5: this &rst would not be read without nmropt"},
             {cntrl("ntr=1") + "A\n1\nRES 1\nEND\nB\n1\nRESID 2 3\nEND\nEND", "'RESID 2 3' is not a list"}}) {
    check_holds(error_of([&] { parse(each.first); }), each.second);
  }
  CHECK(parse("With &ewald order=6 and DISANG=a\nheat & relax, dt=2 fs\n&cntrl /\nSee &wt, or try cut=9")
            .order == 4);
}

TEST_CASE("a time step must be one in picoseconds") {
  CHECK(parse(cntrl("dt=0.04")).dt == 0.04);
  for (const char* dt : {"2", "0.2", "2e-15"}) {
    check_holds(error_of([&] { parse(cntrl(fmt::format("dt={}", dt))); }), "give it in ps");
  }
  CHECK(parse(cntrl("nstlim=0, dt=2")).dt == 0.001);
}

TEST_CASE("a value is checked only if the run uses it") {
  // The first setting leaves the second unused, and the third uses it.
  constexpr std::array<const char*, 3> cases[] = {
      {"imin=1", "dt=0", ""},
      {"imin=1", "ntx=0", ""},
      {"imin=1", "nstlim=-1", ""},
      {"imin=1", "ntt=9", ""},
      {"imin=1", "nrespa=2", ""},
      {"imin=1, ntp=1", "barostat=0", "ntp=1"},
      {"nstlim=0", "dt=0", ""},
      {"ntt=0", "temp0=-1", "ntt=1"},
      {"irest=1, ntx=5", "tempi=-1", ""},
      {"ntt=3", "tautp=-1", "ntt=11"},
      {"ntt=1", "gamma_ln=-1", "ntt=3"},
      {"ntt=3", "vrand=-1", "ntt=2"},
      {"ntt=3", "ithermostat=-1", "ischeme=1, therm_par=1"},
      {"ntp=1, barostat=1", "mcbarint=0", "ntp=1, barostat=2"},
      {"ntp=1, barostat=2", "taup=-1", "ntp=1"},
      {"ntp=0", "csurften=3, ninterface=0", "ntp=3"},
      {"ntc=1", "tol=0", "ntc=2"},
      {"ntb=0, cut=99", "efn=1", "ntb=0, cut=99, efx=1"},
      {"ntwx=0", "ioutfm=2", "ntwx=1"},
      {"igb=6", "rgbmax=0", "igb=1"},
      {"igb=1", "dielc=4", ""},
      {"igb=5", "gbalphah=1", "igb=8"},
      {"igb=1", "iwrap=2", ""},
      {"igb=1", "/\n&ewald order=0, nfft1=-1, dsum_tol=0, use_pme=0", ""},
      {"igb=1", "/\n&ewald nfft1=1", ""},
      {"ntb=0, cut=99", "/\n&ewald eedmeth=4", ""},
      {"imin=1, ntmin=3", "/\n&lmod xmin_method='LBFGS', number_lmod_iterations=5", "imin=1, ntmin=4"},
      {"nstlim=0", "ntf=2", ""},
      {"imin=1, maxcyc=1", "ntf=8", "imin=1, maxcyc=2"}};
  for (const auto& each : cases) {
    INFO(each[1]);
    CHECK(error_of([&] { parse(cntrl(fmt::format("{}, {}", each[0], each[1]))); }).empty());
    CHECK_FALSE(error_of([&] { parse(cntrl(fmt::format("{}, {}", each[2], each[1]))); }).empty());
  }
  check_holds(warnings_of(cntrl("barostat=0")), "in:3: ignored: barostat, since there is no barostat");
  // Checkpoints hold the sound values that a run does not use, and would not resume without them.
  CHECK(fingerprint_of(parse(cntrl("barostat=2")), {}).at("barostat") == "2");
  CHECK_FALSE(fingerprint_of(parse(cntrl("ivcap=2")), {}).contains("ivcap"));
}

TEST_CASE("a feature that we lack is named, and its switch is accepted when off") {
  CHECK(warnings_of(cntrl("midpoint=0, reweight=0, ntwd=0, baro_stochastic=0, iextpot=0")).empty());
  for (const auto& each : Cases{{cntrl("") + "&xray reflection_infile='a' /", "X-ray data"},
                                {cntrl("ifqnt=1") + "&qmmm qmmask=':1' /\n&orc /", "QM/MM"},
                                {cntrl("reweight=1"), "imin = 5 gives"},
                                {cntrl("scee=1.2"), "1-4 scale factors"},
                                {cntrl("ivcap=1"), "a solvent cap"}}) {
    const std::string text = error_of([&] { parse(each.first); });
    check_holds(text, "is not built yet");
    check_holds(text, each.second);
    CHECK(text.find('\n') == std::string::npos);
  }
}

TEST_CASE("a compressed file is said to be one") {
  const Scratch scratch;
  for (const auto& each : Cases{{"\x1F\x8B\x08", "gzip"},
                                {"\xFD\x37zXZ", "xz"},
                                {"BZh91AY&SY", "bzip2"},
                                {"\x28\xB5\x2F\xFD", "zstd"},
                                {"PK\x03\x04", "zip"}}) {
    check_holds(error_of([&] { read_input(scratch.file("packed", each.first), largest_mdin); }),
                "is compressed with " + each.second);
  }
  CHECK(read_input(scratch.file("title", "BZh9 ligand\n"), largest_mdin) == "BZh9 ligand\n");
}

}  // namespace
}  // namespace mdgpu::io
