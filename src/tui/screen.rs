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
