//! Filters that have a model judge each row, and the mapper that shares their arguments.

mod judge;
mod score;

use score::Score;

dj_sql_core::operators! {
    mod condition => analyzer Condition;
    mod extract => analyzer Extract;
    mod relevance => analyzer Score<Relevance>;
    mod rubrics => analyzer Score<Analysis>, analyzer Score<Quality>, analyzer Score<Difficulty>;
}
