//! The text operators of dj-sql.
//!
//! They give the results of Data-Juicer 1.6.1 (Apache-2.0), and take their names, arguments,
//! defaults, built-in patterns and character lists from it.

mod census;
mod char_set;
mod chinese;
mod deduplicators;
mod entities;
mod fasttext_classify;
mod fields;
mod filters;
mod html;
mod language_models;
mod lines;
mod listed;
mod mappers;
mod ngrams;
#[doc(hidden)]
pub mod pattern;
mod punkt;
#[doc(hidden)]
pub mod python;
#[doc(hidden)]
pub mod python_values;
mod repair;
mod scan;
mod sieve;
mod signing;
mod splice;
mod splitting;
mod squeeze;
mod strings;
mod tables;
#[cfg(test)]
mod testing;
mod web;
mod words;

use dj_sql_core::Definition;
pub use fields::object::python_float;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        Definition::mapper::<mappers::clean_copyright::CleanCopyright>(),
        Definition::mapper::<mappers::chinese_convert::ChineseConvert>(),
        Definition::mapper::<mappers::clean_email::CleanEmail>(),
        Definition::mapper::<mappers::clean_html::CleanHtml>(),
        Definition::mapper::<mappers::clean_links::CleanLinks>(),
        Definition::analyzer::<mappers::extract_tables_from_html::ExtractTablesFromHtml>(),
        Definition::mapper::<mappers::clean_ip::CleanIp>(),
        Definition::mapper::<mappers::expand_macro::ExpandMacro>(),
        Definition::mapper::<mappers::fix_unicode::FixUnicode>(),
        Definition::mapper::<mappers::punctuation_normalization::PunctuationNormalization>(),
        Definition::mapper::<mappers::remove_bibliography::RemoveBibliography>(),
        Definition::mapper::<mappers::remove_comments::RemoveComments>(),
        Definition::mapper::<mappers::remove_header::RemoveHeader>(),
        Definition::mapper::<mappers::remove_long_words::RemoveLongWords>(),
        Definition::mapper::<mappers::remove_non_chinese_character::RemoveNonChineseCharacter>(),
        Definition::mapper::<mappers::remove_repeat_sentences::RemoveRepeatSentences>(),
        Definition::mapper::<mappers::remove_specific_chars::RemoveSpecificChars>(),
        Definition::mapper::<mappers::remove_table_text::RemoveTableText>(),
        Definition::mapper::<mappers::replace_content::ReplaceContent>(),
        Definition::mapper::<
            mappers::remove_words_with_incorrect_substrings::RemoveWordsWithIncorrectSubstrings,
        >(),
        Definition::analyzer::<mappers::text_chunk::TextChunk>(),
        Definition::mapper::<mappers::sentence_split::SentenceSplit>(),
        Definition::mapper::<mappers::whitespace_normalization::WhitespaceNormalization>(),
        Definition::analyzer::<mappers::pii_redaction::PiiRedaction>(),
        Definition::filter::<filters::alphanumeric::Alphanumeric>(),
        Definition::filter::<filters::average_line_length::AverageLineLength>(),
        Definition::filter::<filters::character_repetition::CharacterRepetition>(),
        Definition::filter::<filters::flagged_words::FlaggedWords>(),
        Definition::analyzer::<filters::language_id_score::LanguageIdScore>(),
        Definition::filter::<filters::maximum_line_length::MaximumLineLength>(),
        Definition::filter::<filters::perplexity::Perplexity>(),
        Definition::filter::<filters::special_characters::SpecialCharacters>(),
        Definition::filter::<filters::stopwords::Stopwords>(),
        Definition::filter::<filters::text_length::TextLength>(),
        Definition::filter::<filters::token_num::TokenNum>(),
        Definition::filter::<filters::word_repetition::WordRepetition>(),
        Definition::filter::<filters::words_num::WordsNum>(),
        Definition::analyzer::<fields::general::GeneralField>(),
        Definition::analyzer::<fields::specified::SpecifiedField>(),
        Definition::analyzer::<fields::specified_numeric::SpecifiedNumericField>(),
        Definition::analyzer::<fields::suffix::Suffix>(),
        Definition::analyzer::<web::c4_quality::C4Quality>(),
        Definition::mapper::<web::c4_quality_mapper::C4QualityMapper>(),
        Definition::analyzer::<web::fineweb_quality::FineWebQuality>(),
        Definition::analyzer::<web::gopher_quality::GopherQuality>(),
        Definition::analyzer::<web::gopher_repetition::GopherRepetition>(),
        Definition::analyzer::<web::url::UrlFilter>(),
        Definition::analyzer::<fasttext_classify::FastTextClassify>(),
        Definition::deduplicator::<deduplicators::document::DocumentDeduplicator>(),
        Definition::deduplicator::<deduplicators::line::LineDeduplicator>(),
        Definition::deduplicator::<deduplicators::minhash::MinHashDeduplicator>(),
        Definition::deduplicator::<deduplicators::minhash_with_uid::MinHashWithUid>(),
        Definition::deduplicator::<deduplicators::simhash::SimHashDeduplicator>(),
        Definition::deduplicator::<deduplicators::ray::RayDocument>(),
        Definition::deduplicator::<deduplicators::ray::RayMinHash>(),
        Definition::deduplicator::<deduplicators::ray::RayMinHashCpp>(),
        Definition::deduplicator::<deduplicators::ray::RayMinHashWithUid>(),
    ]
}

#[cfg(test)]
mod tests {
    use dj_sql_core::{Kind, Values};

    use super::*;

    #[test]
    fn every_operator_has_help_and_accepts_the_defaults_that_it_lists() {
        for operator in operators() {
            let arguments = || operator.arguments.iter();
            assert!(!operator.help.is_empty(), "{}", operator.name);
            assert!(arguments().all(|argument| !argument.help.is_empty()), "{}", operator.name);
            let bounds = arguments().filter(|argument| argument.is_bound).count();
            if operator.kind != Kind::Deduplicator && operator.effect.is_none() {
                assert_eq!(bounds, if operator.kind == Kind::Filter { 2 } else { 0 });
            }
            let defaults: Values = arguments()
                .map(|argument| (argument.name.clone(), argument.default.clone()))
                .collect();
            assert!(operator.instantiate(&defaults).is_ok(), "{}", operator.name);
        }
    }
}
