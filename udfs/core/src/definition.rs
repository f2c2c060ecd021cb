use std::fmt;
use std::sync::Arc;

use crate::analyzer::Analysis;
use crate::arguments::{describe, parse};
use crate::bounds::Ends;
use crate::device::{InProcess, InPython, InWorker};
use crate::{
    Accelerator, AnalyzeKernel, Analyzer, Argument, Arguments, Arrangement, Arranger, Asset,
    BatchOperator, Bounds, Deduplicator, DeviceKernel, Effect, Filter, MapKernel, Mapper,
    MeasureKernel, Model, Operand, OperatorError, Reach, Script, Selection, Signer, Values,
    did_you_mean,
};

/// What an operator does to a data set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Rewrites a field, or labels the row.
    Mapper,
    /// Drops rows by a statistic.
    Filter,
    /// Drops rows that repeat an earlier one.
    Deduplicator,
    /// Chooses rows by comparing them, and may reorder them.
    Selector,
    /// Makes one row of several, or the reverse.
    Grouper,
    /// Sums up a group.
    Aggregator,
    /// It exists in SQL only.
    Function,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mapper => "mapper",
            Self::Filter => "filter",
            Self::Deduplicator => "deduplicator",
            Self::Selector => "selector",
            Self::Grouper => "grouper",
            Self::Aggregator => "aggregator",
            Self::Function => "function",
        })
    }
}

/// The code that an operator runs.
#[derive(Clone)]
pub enum Kernel {
    /// Text to text.
    Map(Arc<dyn MapKernel>),
    /// Text to a statistic.
    Measure(Arc<dyn MeasureKernel>),
    /// Texts to the signatures by which they are deduplicated.
    Sign(Arc<dyn Signer>),
    /// A table to a table.
    Arrange(Arc<Arrangement>),
    /// Text, or any value, to a value.
    Analyze(Arc<dyn AnalyzeKernel>),
    /// Batches, on the device executor.
    Device(Arc<dyn DeviceKernel>),
}

impl Kernel {
    /// The files that it needs. A model's are one asset, whose `load` does nothing: the device
    /// executor sees to that.
    pub fn assets(&self) -> Vec<&dyn Asset> {
        match self {
            Self::Map(kernel) => kernel.assets(),
            Self::Measure(kernel) => kernel.assets(),
            Self::Arrange(_) => Vec::new(),
            Self::Sign(signer) => signer.assets(),
            Self::Analyze(kernel) => kernel.assets(),
            Self::Device(kernel) => kernel.assets(),
        }
    }
}

/// An operator with its arguments set.
#[derive(Clone)]
pub struct Instance {
    /// What it runs.
    pub kernel: Kernel,
    /// For a filter, the values that it keeps.
    pub bounds: Option<Bounds>,
}

type Build = fn(&Values, &[Argument]) -> Result<Instance, OperatorError>;

/// See [`Definition::variant`].
pub type Variant = fn(&Values) -> Option<Definition>;

/// All that the engine knows of an operator.
#[derive(Debug, Clone)]
pub struct Definition {
    /// Its Data-Juicer name, if it has one.
    pub name: &'static str,
    /// A shorter name in SQL.
    pub alias: Option<&'static str>,
    /// The key that it writes: a filter's statistic, or a deduplicator's hash.
    pub output_key: Option<&'static str>,
    /// See [`Filter::OTHER_STAT`].
    pub other_key: Option<(&'static str, &'static str)>,
    /// For an [`Analyzer`], what its result is for.
    pub effect: Option<Effect>,
    /// For a deduplicator, see [`Deduplicator::SIGNATURE`].
    pub signature: Option<&'static str>,
    /// For a deduplicator, see [`Deduplicator::KEEP_MIN`].
    pub keep_min: Option<&'static str>,
    /// For a deduplicator, the function of [`Deduplicator::MEDIA`].
    pub hash_function: Option<&'static str>,
    /// Whether it reads all of a media file.
    pub decodes: bool,
    /// What it uses besides its inputs.
    pub reach: Reach,
    /// For some arguments it is another operator under the same name, which this gives.
    pub variant: Option<Variant>,
    /// Said whenever it is used.
    pub notice: Option<&'static str>,
    /// What it does to a data set.
    pub kind: Kind,
    /// Where it would rather run.
    pub accelerator: Accelerator,
    /// What it reads.
    pub input: Operand,
    /// A text that it also reads.
    pub second: Option<Operand>,
    /// What it is for.
    pub help: String,
    /// Its arguments.
    pub arguments: Vec<Argument>,
    /// Whether it is an [`Arranger`].
    pub is_arranger: bool,
    has_clusters: bool,
    build: Build,
}

impl Definition {
    fn of<T: Arguments>(name: &'static str, kind: Kind, bounds: &[&str], build: Build) -> Self {
        let (help, arguments) = describe::<T>(|name| bounds.contains(&name));
        let (accelerator, input) = (Accelerator::Cpu, Operand::TEXT);
        Self {
            name,
            alias: None,
            output_key: None,
            other_key: None,
            effect: None,
            signature: None,
            keep_min: None,
            hash_function: None,
            decodes: false,
            reach: Reach::Nothing,
            variant: None,
            notice: None,
            is_arranger: false,
            has_clusters: false,
            kind,
            accelerator,
            input,
            second: None,
            help,
            arguments,
            build,
        }
    }

    /// The definition of a mapper.
    pub fn mapper<T: Mapper>() -> Self {
        let definition = Self::of::<T>(T::NAME, Kind::Mapper, &[], |values, own| {
            let mut mapper: T = parse(values, own)?;
            mapper.prepare()?;
            Ok(Instance { kernel: Kernel::Map(Arc::new(mapper)), bounds: None })
        });
        Self { alias: T::NAME.strip_suffix("_mapper"), ..definition }
    }

    /// The definition of a filter.
    pub fn filter<T: Filter>() -> Self {
        let definition = Self::of::<T>(T::NAME, Kind::Filter, T::BOUNDS, |values, own| {
            let mut filter: T = parse(values, own)?;
            filter.prepare()?;
            let bounds = Some(filter.range().into());
            Ok(Instance { kernel: Kernel::Measure(Arc::new(filter)), bounds })
        });
        Self { output_key: Some(T::STAT), other_key: T::OTHER_STAT, ..definition }
    }

    /// The definition of an operator whose result is more than a text or a number.
    pub fn analyzer<T: Analyzer>() -> Self {
        let kind = match T::EFFECT {
            Effect::Filter { .. } | Effect::FieldFilter => Kind::Filter,
            Effect::Function => Kind::Function,
            _ if T::NAME.ends_with("_aggregator") => Kind::Aggregator,
            _ => Kind::Mapper,
        };
        let definition = Self::of::<T>(T::NAME, kind, T::BOUNDS, |values, own| {
            let mut analyzer: T = parse(values, own)?;
            analyzer.prepare()?;
            let ends = parse(values, &describe::<Ends>(|_| true).1)?;
            let scales = analyzer.scales().with_ends(ends);
            let kernel = Kernel::Analyze(Arc::new(Analysis { analyzer, ends, scales }));
            Ok(Instance { kernel, bounds: None })
        });
        let alias = T::NAME.strip_suffix("_mapper");
        let (input, second, decodes) = (T::INPUT, T::SECOND, T::DECODES);
        Self {
            alias,
            effect: Some(T::EFFECT),
            input,
            second,
            decodes,
            reach: T::REACH,
            ..definition
        }
    }

    /// The definition of a selector or a grouper.
    pub fn arranger<T: Arranger>() -> Self {
        let definition = Self::of::<T>(T::NAME, T::KIND, &[], |values, own| {
            let kernel = Kernel::Arrange(Arc::new(parse::<T>(values, own)?.arrangement()?));
            Ok(Instance { kernel, bounds: None })
        });
        Self { is_arranger: true, ..definition }
    }

    /// The definition of a deduplicator.
    pub fn deduplicator<T: Deduplicator>() -> Self {
        let definition = Self::of::<T>(T::NAME, Kind::Deduplicator, T::BOUNDS, |values, own| {
            Ok(Instance { kernel: Kernel::Sign(parse::<T>(values, own)?.signer()?), bounds: None })
        });
        let (signature, keep_min, notice) = (T::SIGNATURE, T::KEEP_MIN, T::NOTICE);
        Self {
            alias: T::ALIAS,
            output_key: T::HASH,
            signature,
            keep_min,
            notice,
            has_clusters: T::HAS_CLUSTERS,
            input: T::MEDIA.map_or(Operand::TEXT, |(operand, _)| operand),
            hash_function: T::MEDIA.map(|(_, function)| function),
            ..definition
        }
    }

    /// The definition of an operator that runs in the model worker.
    pub fn model<T: Model>() -> Self {
        let alias = T::NAME.strip_suffix("_mapper");
        let kind = match (T::STAT, alias) {
            (Some(_), _) => Kind::Filter,
            (None, Some(_)) => Kind::Mapper,
            (None, None) => Kind::Function,
        };
        let definition = Self::of::<T>(T::NAME, kind, T::BOUNDS, |values, own| {
            let mut model: T = parse(values, own)?;
            model.prepare()?;
            let bounds = model.bounds();
            Ok(Instance { kernel: Kernel::Device(Arc::new(InWorker(model))), bounds })
        });
        let (accelerator, input, second) = (Accelerator::Cuda, T::INPUT, T::SECOND);
        let decodes = input.kind.is_media();
        Self { alias, output_key: T::STAT, accelerator, input, second, decodes, ..definition }
    }

    /// The definition of an operator that takes batches in the engine's own process.
    pub fn batch<T: BatchOperator>() -> Self {
        let definition = Self::of::<T>(T::NAME, Kind::Function, &[], |values, own| {
            let operator = InProcess(parse::<T>(values, own)?);
            Ok(Instance { kernel: Kernel::Device(Arc::new(operator)), bounds: None })
        });
        Self { accelerator: T::ACCELERATOR, ..definition }
    }

    /// The definition of an operator that runs in the user's Python.
    pub fn script<T: Script>() -> Self {
        let (kind, effect) = match T::GIVES_ROWS {
            true => (Kind::Mapper, Some(Effect::Rows)),
            false => (Kind::Function, None),
        };
        let definition = Self::of::<T>(T::NAME, kind, &[], |values, own| {
            let mut script: T = parse(values, own)?;
            script.prepare()?;
            Ok(Instance { kernel: Kernel::Device(Arc::new(InPython(script))), bounds: None })
        });
        Self { effect, input: Operand::COLUMNS, reach: Reach::Python, ..definition }
    }

    /// What it reads, in the order of its parameters.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.input].into_iter().chain(&self.second)
    }

    /// The arguments that every operator of this kind takes.
    pub fn common_arguments(&self) -> Vec<Argument> {
        match self.kind {
            Kind::Filter => describe::<Ends>(|_| true).1,
            _ if self.has_clusters => describe::<Selection>(|_| true).1,
            _ => Vec::new(),
        }
    }

    /// What `values` say of a deduplicator's clusters.
    pub fn selection(&self, values: &Values) -> Result<Selection, OperatorError> {
        parse(values, &self.common_arguments())
    }

    /// Checks `values` and builds the operator.
    pub fn instantiate(&self, values: &Values) -> Result<Instance, OperatorError> {
        let common = self.common_arguments();
        let names = || self.arguments.iter().chain(&common).map(|argument| argument.name.as_str());
        if let Some(unknown) = values.keys().find(|name| !names().any(|known| known == *name)) {
            let own: Vec<&str> = self.arguments.iter().map(|own| own.name.as_str()).collect();
            let advice = match did_you_mean(unknown, names()) {
                near if !near.is_empty() => near,
                _ if own.is_empty() => " It takes none of its own.".to_owned(),
                _ => format!(" It takes {}.", own.join(", ")),
            };
            return Err(OperatorError::new(format!("unknown argument `{unknown}`.{advice}")));
        }
        let instance = (self.build)(values, &self.arguments)?;
        let ends: Ends = parse(values, &common)?;
        Ok(Instance { bounds: instance.bounds.map(|bounds| bounds.with_ends(ends)), ..instance })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Document;

    /// Keeps
    /// short texts.
    #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
    #[serde(default)]
    struct Short {
        /// The most bytes.
        max_len: i64,
        unit: Option<String>,
    }

    impl Filter for Short {
        const NAME: &str = "short_filter";
        const STAT: &str = "bytes";
        const BOUNDS: &[&str] = &["max_len"];
        type Stat = u64;

        fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
            Ok((document.text().len() + self.unit.iter().count()) as u64)
        }

        fn range(&self) -> std::ops::RangeInclusive<f64> {
            0.0..=self.max_len as f64
        }
    }

    fn instantiate(values: serde_json::Value) -> Result<Instance, OperatorError> {
        Definition::filter::<Short>().instantiate(values.as_object().unwrap())
    }

    #[test]
    fn help_types_and_defaults_come_from_the_struct() {
        let definition = Definition::filter::<Short>();
        assert_eq!(definition.help, "Keeps short texts.");
        let [max_len, unit] = &definition.arguments[..] else { panic!() };
        assert_eq!((&*max_len.type_name, &max_len.default), ("integer", &json!(0)));
        assert_eq!((&*max_len.help, max_len.is_bound), ("The most bytes.", true));
        assert_eq!((&*unit.type_name, unit.is_bound), ("string or null", false));
    }

    #[test]
    fn every_filter_takes_the_range_arguments() {
        let bounds = instantiate(json!({"max_len": 3e0, "reversed_range": true})).unwrap().bounds;
        assert!(bounds.is_some_and(|bounds| bounds.keeps(4.0) && !bounds.keeps(2.0)));
    }

    #[test]
    fn errors_name_the_argument() {
        let message = |values| instantiate(values).err().unwrap().to_string();
        assert_eq!(
            message(json!({"max_lem": 3})),
            "unknown argument `max_lem`. Did you mean `max_len`?"
        );
        assert_eq!(
            message(json!({"unit": "b", "max_len": 2.5})),
            "argument `max_len`: expected an integer, found floating point `2.5`"
        );
    }
}
