//! Sends a terminal what differs from the last frame. ratatui's own `Terminal` makes and compares
//! every cell at each key, which on a large screen takes as long as the export.

use ratatui::backend::Backend;

use super::canvas::Canvas;

pub struct Screen<B> {
    pub backend: B,
    shown: Canvas,
    next: Canvas,
}

impl<B: Backend> Screen<B> {
    pub fn new(backend: B) -> Self {
        Self { backend, shown: Canvas::default(), next: Canvas::default() }
    }

    /// The caller flushes the backend.
    pub fn draw(&mut self, view: impl FnOnce(&mut Canvas)) -> Result<(), B::Error> {
        let size = self.backend.size()?;
        if size != self.shown.area().as_size() {
            self.backend.clear()?;
            self.shown.reset(size);
        }
        self.next.reset(size);
        view(&mut self.next);

        let pairs = self.shown.rows().iter().zip(self.next.rows());
        for ((old, new), area) in pairs.zip(self.next.area().rows()) {
            if old != new {
                self.backend.draw(old.paint(area).diff_iter(&new.paint(area)))?;
            }
        }
        std::mem::swap(&mut self.shown, &mut self.next);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ratatui::backend::TestBackend;
    use ratatui::buffer::Buffer;
    use ratatui::layout::Rect;
    use ratatui::style::{Style, Stylize};
    use ratatui::text::Line;

    use super::*;

    #[test]
    fn strokes_cover_each_other_and_stop_at_the_edge() {
        let mut screen = Screen::new(TestBackend::new(6, 3));
        let view = |canvas: &mut Canvas| {
            canvas.fill(Rect::new(0, 0, 9, 9), ".", Style::new());
            let spans = Line::from(vec!["é".red(), "ab".into(), "c日".into()]);
            canvas.lines(Rect::new(1, 0, 9, 2), [spans, Line::raw("end").right_aligned()]);
            canvas.tint(Rect::new(0, 2, 4, 1), Style::new().dim());
            canvas.erase(Rect::new(2, 2, 9, 9));
        };
        screen.draw(view).unwrap();
        let first = Line::from(vec![".".into(), "é".red(), "abc.".into()]);
        let expected = Buffer::with_lines([first, "...end".into(), "..".dim().into()]);
        screen.backend.assert_buffer(&expected);
    }
}
