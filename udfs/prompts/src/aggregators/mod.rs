//! Operators on the rows that a grouper makes, whose `__dj__meta__` is a list.

mod group;

dj_sql_core::operators! {
    mod attribute => analyzer Attribute;
    mod nested => analyzer Nested;
    mod relevant => analyzer Relevant;
    mod tags => analyzer Tags;
}
