//! Operators that rewrite a text.

dj_sql_core::operators! {
    pub mod chinese_convert => mapper ChineseConvert;
    pub mod clean_copyright => mapper CleanCopyright;
    pub mod clean_email => mapper CleanEmail;
    pub mod clean_html => mapper CleanHtml;
    pub mod clean_ip => mapper CleanIp;
    pub mod clean_links => mapper CleanLinks;
    pub mod expand_macro => mapper ExpandMacro;
    pub mod extract_tables_from_html => analyzer ExtractTablesFromHtml;
    pub mod fix_unicode => mapper FixUnicode;
    pub mod pii_redaction => analyzer PiiRedaction;
    pub mod punctuation_normalization => mapper PunctuationNormalization;
    pub mod remove_bibliography => mapper RemoveBibliography;
    pub mod remove_comments => mapper RemoveComments;
    pub mod remove_header => mapper RemoveHeader;
    pub mod remove_long_words => mapper RemoveLongWords;
    pub mod remove_non_chinese_character => mapper RemoveNonChineseCharacter;
    pub mod remove_repeat_sentences => mapper RemoveRepeatSentences;
    pub mod remove_specific_chars => mapper RemoveSpecificChars;
    pub mod remove_table_text => mapper RemoveTableText;
    pub mod remove_words_with_incorrect_substrings => mapper RemoveWordsWithIncorrectSubstrings;
    pub mod replace_content => mapper ReplaceContent;
    pub mod sentence_split => mapper SentenceSplit;
    pub mod text_chunk => analyzer TextChunk;
    pub mod whitespace_normalization => mapper WhitespaceNormalization;
}
