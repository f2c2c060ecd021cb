//! BERT and its relatives: RoBERTa, XLM-R and DistilBERT.

use dj_sql_wire::Pooling;
use tch::Tensor;

use super::{Limits, Network, TextModel};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, invalid};
use crate::encoder::{Blueprint, Encoder, EncoderConfig, Keep};
use crate::error::{Error, Result};
use crate::head::Head;
use crate::layers::{Activation, LayerNorm, Weight};
use crate::tokens::Tokens;

const WORDS: &str = "embeddings.word_embeddings.weight";

const BERT: Blueprint = Blueprint {
    normalizes_first: false,
    is_causal: false,
    layers: "encoder.layer",
    query_key_value: ["attention.self.query", "attention.self.key", "attention.self.value"],
    attention_output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    expand: "intermediate.dense",
    contract: "output.dense",
    feed_forward_norm: "output.LayerNorm",
};

const DISTILBERT: Blueprint = Blueprint {
    layers: "transformer.layer",
    query_key_value: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    attention_output: "attention.out_lin",
    attention_norm: "sa_layer_norm",
    expand: "ffn.lin1",
    contract: "ffn.lin2",
    feed_forward_norm: "output_layer_norm",
    ..BERT
};

/// What the relatives differ in.
struct Variant {
    encoder: EncoderConfig,
    blueprint: Blueprint,
    default_vocabulary: i64,
    has_segments: bool,
    /// RoBERTa's padding token. It has this position too, and the others' start after it.
    padding: Option<u32>,
    /// The two layers of the classification head, and what is between them.
    head: (&'static str, Activation, &'static str),
}

struct Bert {
    limits: Limits,
    padding: Option<u32>,
    words: Weight,
    /// With the embedding of the first segment added, which a single text is all in.
    positions: Weight,
    norm: LayerNorm,
    encoder: Encoder,
    head: Head,
}

impl Variant {
    fn bert(config: &Config) -> Result<Self> {
        config.expect("position_embedding_type", "absolute")?;
        config.expect("is_decoder", false)?;
        config.expect("add_cross_attention", false)?;
        Ok(Self {
            encoder: EncoderConfig::BASE.updated(config)?,
            blueprint: BERT,
            default_vocabulary: 30522,
            has_segments: true,
            padding: None,
            head: ("pooler.dense", Activation::Tanh, "classifier"),
        })
    }
}

pub fn load_bert(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    load(config, checkpoint, Variant::bert(config)?)
}

pub fn load_roberta(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    let variant = Variant {
        default_vocabulary: 50265,
        padding: Some(config.get_or("pad_token_id", 1)?),
        head: ("classifier.dense", Activation::Tanh, "classifier.out_proj"),
        ..Variant::bert(config)?
    };
    load(config, checkpoint, variant)
}

pub fn load_distilbert(config: &Config, checkpoint: Checkpoint) -> Result<Network> {
    let variant = Variant {
        encoder: EncoderConfig {
            width: config.size("dim", 768)?,
            layers: config.size("n_layers", 6)?,
            heads: config.size("n_heads", 12)?,
            inner_width: config.size("hidden_dim", 3072)?,
            activation: config.get_or("activation", Activation::Gelu)?,
            ..EncoderConfig::BASE
        },
        blueprint: DISTILBERT,
        default_vocabulary: 30522,
        has_segments: false,
        padding: None,
        head: ("pre_classifier", Activation::Relu, "classifier"),
    };
    load(config, checkpoint, variant)
}

fn load(config: &Config, checkpoint: Checkpoint, variant: Variant) -> Result<Network> {
    let checkpoint = &checkpoint.rooted_at(WORDS)?;
    let Variant { encoder, padding, .. } = variant;
    let vocabulary = config.size("vocab_size", variant.default_vocabulary)?;
    let rows = config.size("max_position_embeddings", 512)?;
    let length = rows - padding.map_or(0, |id| i64::from(id) + 1);
    if length < 1 {
        return Err(invalid("`pad_token_id` leaves no position for a text"));
    }
    let table = |name, rows| {
        checkpoint.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, encoder.width])
    };
    let mut positions = table("position", rows)?;
    if variant.has_segments {
        let segments = table("token_type", config.size("type_vocab_size", 2)?)?;
        positions = positions.f_add(&segments.f_select(0, 0)?)?;
    }
    Ok(Network::of_text(Bert {
        limits: Limits { vocabulary: Some(vocabulary), length: Some(length) },
        padding,
        words: Weight::load(checkpoint, WORDS, &[vocabulary, encoder.width])?,
        positions: Weight::new(positions, checkpoint.backend)?,
        norm: encoder.norm(checkpoint, "embeddings.LayerNorm")?,
        encoder: Encoder::load(checkpoint, &encoder, &variant.blueprint)?,
        head: load_head(config, checkpoint, &variant)?,
    }))
}

fn load_head(config: &Config, checkpoint: &Checkpoint, variant: &Variant) -> Result<Head> {
    let architecture = config.architecture()?;
    // Their heads have the same names, and another meaning.
    if ["ForTokenClassification", "ForMultipleChoice"].iter().any(|it| architecture.ends_with(it)) {
        let why = Error::Model(format!("it is a `{architecture}`"));
        return Head::new("sequence classification", Err(why));
    }
    let ((hidden, activation, output), width) = (variant.head, variant.encoder.width);
    let steps = [(hidden, width, activation), (output, config.classes()?, Activation::Linear)];
    Head::classifier(checkpoint, width, &steps)
}

impl Bert {
    fn encode(&self, tokens: &Tokens, keep: Keep) -> Result<Tensor> {
        let positions = match self.padding {
            None => tokens.positions()?,
            Some(padding) => tokens.per_row(|text| {
                text.iter().scan(i64::from(padding), move |last, id| {
                    *last += i64::from(*id != padding);
                    Some(if *id == padding { padding.into() } else { *last })
                })
            })?,
        };
        let states = self.words.rows(&tokens.ids()?)?.f_add_(&self.positions.rows(&positions)?)?;
        self.encoder.apply(self.norm.apply(&states)?, &tokens.layout, keep)
    }
}

impl TextModel for Bert {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn embed(&self, tokens: &Tokens, pooling: &[Pooling]) -> Result<Tensor> {
        match pooling {
            [Pooling::First] => self.encode(tokens, Keep::First),
            _ => tokens.pool(&self.encode(tokens, Keep::All)?, pooling),
        }
    }

    fn classify(&self, tokens: &Tokens) -> Result<Tensor> {
        self.head.apply(|| self.encode(tokens, Keep::First))
    }
}
