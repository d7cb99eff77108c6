//! The sizes past which input is refused. Each is far above what real projects bring.

/// The largest SQL, YAML or Markdown file.
pub const FILE_BYTES: u64 = 64 << 20;

/// How deep macros may call one another. Python's own limit stops dbt sooner.
pub const MACRO_DEPTH: usize = 250;

/// The work of one render with all its macros, in turns of a loop. dbt needs minutes for this much.
pub const TEMPLATE_STEPS: usize = 50_000_000;

/// The further work, for each node, of a render that reads `graph`. Packages that audit a project take about 3,000.
pub const TEMPLATE_STEPS_PER_NODE: usize = 100_000;

/// The longest string that a template builds or puts out.
pub const TEMPLATE_TEXT_BYTES: usize = 128 << 20;

/// The most items in a list, dict or set that a template builds.
pub const TEMPLATE_ITEMS: usize = 2_000_000;

/// The most that the lists and dicts which one render has filled may hold at a time.
pub const TEMPLATE_HELD_BYTES: usize = 512 << 20;

/// The most items in a `range`, as in Jinja's sandbox.
pub const RANGE_ITEMS: usize = 100_000;

/// How deep a template's tags and brackets may nest.
pub const TEMPLATE_NESTING: usize = 64;

/// The most operators, filters and `elif`s that may follow one another in a template.
pub const TEMPLATE_CHAIN: usize = 2_000;

/// How deep lists and dicts may nest when they are printed, compared or converted.
pub const VALUE_DEPTH: usize = 200;

/// The largest seed file.
pub const SEED_BYTES: u64 = 1 << 30;

/// How deep the selectors of `selectors.yml` may refer to each other.
pub const SELECTOR_DEPTH: usize = 64;

/// How deep the lists and mappings of a YAML file may nest.
pub const YAML_DEPTH: usize = 100;

/// How many bytes aliases may add to a YAML file by repeating its parts.
pub const YAML_EXPANSION_BYTES: usize = 64 << 20;

/// The most `threads` that a profile may ask for.
pub const THREADS: usize = 1024;

/// The largest package, both as a download and unpacked.
pub const PACKAGE_BYTES: u64 = 1 << 30;

/// The most batches of one microbatch model in a run: over twenty years of hours.
pub const BATCHES: usize = 200_000;

/// How often a regular expression with look-around or back-references may backtrack in one search.
pub const REGEX_BACKTRACKS: usize = 20_000_000;
